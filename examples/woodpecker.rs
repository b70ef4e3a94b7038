//! The woodpecker toy: a bird on a spring, on a sleeve that jams on its pole, falls, and jams again.
//!
//! The model, for small angles, and its numbers are those of Glocker and Studer, "Formulation and preparation for
//! numerical evaluation of linear complementarity systems in dynamics", Multibody System Dynamics 13 (2005).

mod common;

use carom::{Mechanism, Model, Plot, Surface};

fn main() -> common::Result {
    let options = common::options();
    let (sleeve_mass, sleeve_inertia, bird_mass, bird_inertia) = (3e-4, 5e-9, 4.5e-3, 7e-7);
    let (pole, bore, half_height, arm, reach, beak_height, beak_length) =
        (0.0025, 0.0031, 0.0058, 0.01, 0.015, 0.02, 0.0201);
    let mut model = Model::new();
    let position @ [y, sleeve, bird] = model.states([("height", 0.0), ("sleeve", -0.1034), ("bird", -0.2788)]);
    let velocity @ [v, sleeve_spin, bird_spin] =
        model.states([("v", -0.3411), ("sleeve spin", 0.0), ("bird spin", -7.4583)]);

    let (bird_height, bird_speed) = (y + arm * sleeve + reach * bird, v + arm * sleeve_spin + reach * bird_spin);
    let of_sleeve = sleeve_mass * v * v + sleeve_inertia * sleeve_spin * sleeve_spin;
    let kinetic = 0.5 * (of_sleeve + bird_mass * bird_speed.powi(2) + bird_inertia * bird_spin * bird_spin);
    let potential = 9.81 * (sleeve_mass * y + bird_mass * bird_height) + 0.5 * 0.0056 * (bird - sleeve).powi(2);
    model.mechanism(Mechanism::with_kinetic(position, velocity, kinetic).potential(potential));

    let contact = |gap, slip| Surface::new(gap, position, velocity).friction(0.3).slip(slip).restitution(0.0);
    let beak = contact(
        arm + reach - beak_length - pole - beak_height * bird,
        v + arm * sleeve_spin + (reach - beak_length) * bird_spin,
    );
    let beak = model.add("peck", beak.restitution(0.5));
    model.add("lower edge", contact(bore - pole + half_height * sleeve, v + bore * sleeve_spin));
    model.add("upper edge", contact(bore - pole - half_height * sleeve, v + bore * sleeve_spin));

    let mut toy = model.compile()?;
    toy.record();
    toy.run(0.6)?;

    if let [.., earlier, later] = toy.log().times(beak)[..] {
        println!("it pecks every {:.4} s", later - earlier);
    }
    let figure = Plot::series(toy.trajectory(), position).title("The woodpecker toy").labels("seconds", "");
    options.save("woodpecker.png", |path| figure.save(path))
}
