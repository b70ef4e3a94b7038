//! Functions of time that are rough or narrow, and whose integrals or crossings have closed forms.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use crate::case::Case;
use crate::model::{Model, Trigger};
use crate::random::{Random, short};

/// An expression of `u`, and an antiderivative.
type Integrand = (&'static str, fn(f64) -> f64);

/// Integrates `gain*integrand(u)`, where `u = speed*(s - centre)`. Some draws add a smooth background.
fn integral(
    random: &mut Random,
    mut model: Model,
    (integrand, antiderivative): (&str, impl Fn(f64) -> f64 + 'static),
    [gain, speed, centre]: [f64; 3],
) -> Case {
    let (start, background) = (random.pick(&[0.0, 0.0, 1.0]), random.pick(&[0.0, 0.0, 0.5]));
    model.params([("gain", gain), ("speed", speed), ("centre", centre)]);
    model.define("u", "speed*(s - centre)");
    let rest = if background == 0.0 { String::new() } else { format!(" + {background}*cos(s)") };
    model.state("z", start, format!("gain*({integrand}){rest}"));
    let exact = move |s: f64| {
        let area = antiderivative(speed * (s - centre)) - antiderivative(-speed * centre);
        start + gain / speed * area + background * s.sin()
    };
    let scale = 1.0 + (0..=16).map(|i| exact(model.end * f64::from(i) / 16.0).abs()).fold(0.0, f64::max);
    Case { sharpness: gain.max(1.0), ..Case::new(model) }.keeps("z", scale, move |s, state| state[0] - exact(s))
}

/// A model that runs for a few units of time, and a time well inside the run.
fn span(random: &mut Random) -> (Model, f64) {
    let end = random.between(2.0, 8.0);
    (Model::until(end), short(end * random.between(0.15, 0.85)))
}

fn at_moderate_speed(random: &mut Random, integrands: &[Integrand]) -> Case {
    let ((model, centre), integrand) = (span(random), random.pick(integrands));
    let speed = random.between(0.5, 3.0);
    integral(random, model, integrand, [1.0, speed, centre])
}

/// What is left of `u` after taking away the nearest multiple of `period`.
fn wrapped(u: f64, period: f64) -> f64 {
    u - period * (u / period).round()
}

fn area_of_abs_sin(u: f64) -> f64 {
    2.0 * (u / PI).floor() + 1.0 - (u - PI * (u / PI).floor()).cos()
}

fn area_of_triangle_wave(u: f64) -> f64 {
    let from_crest = wrapped(u - FRAC_PI_2, TAU);
    from_crest * (PI - from_crest.abs()) / 2.0
}

fn area_of_floor(u: f64) -> f64 {
    u.floor() * (u - (u.floor() + 1.0) / 2.0)
}

/// Kinks and jumps, both written with a switching function and hidden in smooth ones.
pub fn kinks_and_jumps(random: &mut Random) -> Case {
    const INTEGRANDS: [Integrand; 20] = [
        ("abs(sin(u))", area_of_abs_sin),
        ("sqrt(sin(u)^2)", area_of_abs_sin),
        ("sqrt(1 - cos(u)^2)", area_of_abs_sin),
        ("sqrt(2 - 2*cos(u))", |u| 4.0 * area_of_abs_sin(u / 2.0)),
        ("max(sin(u), 0)", |u| (area_of_abs_sin(u) - u.cos()) / 2.0),
        ("asin(sin(u))", area_of_triangle_wave),
        ("acos(cos(u))", |u| FRAC_PI_2 * u - area_of_triangle_wave(u + FRAC_PI_2)),
        ("sqrt(u^2)", |u| u * u.abs() / 2.0),
        ("(u^4)^0.25", |u| u * u.abs() / 2.0),
        ("floor(u)", area_of_floor),
        ("u - floor(u)", |u| (u.floor() + (u - u.floor()).powi(2)) / 2.0),
        ("sign(sin(u))", |u| wrapped(u, TAU).abs()),
        ("sin(u)/abs(sin(u))", |u| wrapped(u, TAU).abs()),
        ("u/abs(u)", f64::abs),
        ("u/sqrt(u^2)", f64::abs),
        ("atan(1/u)", |u| u * (1.0 / u).atan() + (u * u).ln_1p() / 2.0),
        ("atan(tan(u))", |u| wrapped(u, PI).powi(2) / 2.0),
        ("atan(sin(u)/cos(u))", |u| wrapped(u, PI).powi(2) / 2.0),
        ("atan2(sin(u), cos(u))", |u| wrapped(u, TAU).powi(2) / 2.0),
        ("sin(2*u)/sin(u)", |u| 2.0 * u.sin()),
    ];
    // A jump with no switch is placed to 32 roundings of the time, and a run can have five of height pi.
    Case { sharpness: 5.0, ..at_moderate_speed(random, &INTEGRANDS) }
}

/// Comparisons whose two sides stay equal for a while.
pub fn plateaus(random: &mut Random) -> Case {
    const INTEGRANDS: [Integrand; 18] = [
        ("if(min(u, 1) > 1, 1, 0)", |_| 0.0),
        ("if(min(u, 1) >= 1, 1, 0)", |u| u.max(1.0)),
        ("if(min(u, 1) < 1, 1, 0)", |u| u.min(1.0)),
        ("if(max(u, 0) <= 0, 1, 0)", |u| u.min(0.0)),
        ("if(max(u, 0) < 0, 1, 0)", |_| 0.0),
        ("if(u == clamp(u, -1, 1), 1, 0)", |u| u.clamp(-1.0, 1.0)),
        ("if(u != clamp(u, -1, 1), 1, 0)", |u| u - u.clamp(-1.0, 1.0)),
        ("if(abs(u) == u, 1, 0)", |u| u.max(0.0)),
        ("if(abs(u) > u and not u < -1, 1, 0)", |u| u.clamp(-1.0, 0.0)),
        ("if(floor(u) == 0 or floor(u) == -1, 1, 0)", |u| u.clamp(-1.0, 1.0)),
        ("if(u == 0, 1, 0)", |_| 0.0),
        ("if(max(sin(u), 0) == 0, 1, 0)", |u| (u - wrapped(u, TAU).abs()) / 2.0),
        ("sign(max(u, 0))", |u| u.max(0.0)),
        ("sign(max(-u, 0))", |u| u.min(0.0)),
        ("sign(u - clamp(u, -1, 1))", |u| u.abs().max(1.0)),
        ("sign(max(sin(u), 0))", |u| (u + wrapped(u, TAU).abs()) / 2.0),
        ("floor(clamp(u, 0, 2))", |u| u.max(1.0) + u.max(2.0)),
        ("floor(clamp(-u, -1, 1))", |u| u.min(-1.0) - u.max(0.0)),
    ];
    at_moderate_speed(random, &INTEGRANDS)
}

/// The antiderivative of `cos(u)^n` for an even `n`, by the reduction formula.
fn area_of_cosine_power(u: f64, n: i32) -> f64 {
    (2..=n).step_by(2).fold(u, |area, k| (u.cos().powi(k - 1) * u.sin() + f64::from(k - 1) * area) / f64::from(k))
}

/// Fractional powers at zero, and powers so high that they make pulses.
pub fn powers(random: &mut Random) -> Case {
    let (mut model, centre) = span(random);
    let p = if random.chance(0.3) { random.pick(&[0.5, 1.5, 2.0, 3.0]) } else { random.between(0.2, 4.0) };
    let n = 2 * random.whole(4, 100);
    model.params([("p", p), ("n", f64::from(n))]);
    let (from_start, across) = ([1.0, short(2.0 / model.end), 0.0], [1.0, short(2.0 / model.end), centre]);
    let waves = [1.0, random.between(0.5, 3.0), centre];
    let power = move |u: f64| u.abs().powf(p + 1.0).copysign(u) / (p + 1.0);
    let [p_text, n_text] =
        if random.chance(0.5) { ["p", "n"].map(str::to_owned) } else { [p.to_string(), n.to_string()] };
    let (integrand, antiderivative, line): (_, Box<dyn Fn(f64) -> f64>, _) = match random.whole(0, 9) {
        0 => ("u^P", Box::new(power), from_start),
        1 => ("(u^2)^(P/2)", Box::new(power), random.pick(&[from_start, across])),
        2 => ("abs(u)^P", Box::new(power), across),
        3 => (random.pick(&["max(u, 0)^P", "if(u > 0, u^P, 0)"]), Box::new(move |u| power(u.max(0.0))), across),
        4 => ("cbrt(u)", Box::new(|u| 0.75 * u * u.cbrt()), random.pick(&[from_start, across])),
        5 => ("u^P/(1 + u^(P + 1))", Box::new(move |u| u.abs().powf(p + 1.0).ln_1p() / (p + 1.0)), from_start),
        6 => {
            let area = |u: f64| (u * (1.0 - u * u).sqrt() + u.asin()) / 2.0;
            ("sqrt(max(1 - u^2, 0))", Box::new(move |u| area(u.clamp(-1.0, 1.0))), waves)
        }
        7 => ("cos(u)^N", Box::new(move |u| area_of_cosine_power(u, n)), waves),
        8 => ("((1 + cos(u))/2)^N", Box::new(move |u| 2.0 * area_of_cosine_power(u / 2.0, 2 * n)), waves),
        _ => ("N*u^(N - 1)/(1 + u^N)^2", Box::new(move |u| -1.0 / (1.0 + u.powi(n))), from_start),
    };
    let integrand = integrand.replace('P', &p_text).replace('N', &n_text);
    Case { sharpness: 10.0, ..integral(random, model, (&integrand, antiderivative), line) }
}

fn softplus(u: f64) -> f64 {
    u.max(0.0) + (-u.abs()).exp().ln_1p()
}

/// Narrow pulses whose area is near 1, and steep steps whose height is.
pub fn pulses(random: &mut Random) -> Case {
    const PULSES: [Integrand; 9] = [
        ("exp(-u^2)", |u| PI.sqrt() / 2.0 * libm::erf(u)),
        ("exp(-abs(u))", |u| (-u.abs()).exp_m1().copysign(u)),
        ("1/cosh(u)^2", f64::tanh),
        ("1 - tanh(u)^2", f64::tanh),
        ("1/(1 + u^2)", f64::atan),
        ("(1 + u^2)^-1.5", |u| u / u.hypot(1.0)),
        ("1/(1 + u^2)^2", |u| (u / (1.0 + u * u) + u.atan()) / 2.0),
        ("if(u > -1 and u < 1, 1, 0)", |u| u.clamp(-1.0, 1.0)),
        ("max(1 - u^2, 0)", |u| u.clamp(-1.0, 1.0) - u.clamp(-1.0, 1.0).powi(3) / 3.0),
    ];
    const STEPS: [Integrand; 7] = [
        ("1/(1 + exp(-u))", softplus),
        ("1/(1 + exp(u))", |u| -softplus(-u)),
        ("tanh(u)", |u| softplus(2.0 * u) - u),
        ("erf(u)", |u| u * libm::erf(u) + (-u * u).exp() / PI.sqrt()),
        ("atan(u)", |u| u * u.atan() - u.hypot(1.0).ln()),
        ("u/sqrt(1 + u^2)", |u| u.hypot(1.0)),
        ("clamp(u, 0, 1)", |u| u.clamp(0.0, 1.0).powi(2) / 2.0 + u.max(1.0)),
    ];
    let ((model, centre), speed) = (span(random), random.magnitude(3.0, 3000.0));
    let (integrand, gain) = if random.chance(0.6) { (random.pick(&PULSES), speed) } else { (random.pick(&STEPS), 1.0) };
    integral(random, model, integrand, [gain, speed, centre])
}

/// An event on narrow peaks of height 1, while the states give no reason for short steps.
pub fn peaks(random: &mut Random) -> Case {
    let (mut model, centre) = span(random);
    let (level, n) = (random.between(0.2, 0.8), f64::from(2 * random.whole(4, 200)));
    let (narrow, wide) = (random.magnitude(3.0, 3000.0), random.between(1.0, 4.0));
    // Each is even, meets the level at `reach`, and perhaps repeats.
    let (shape, speed, reach, period) = random.pick(&[
        ("exp(-u^2)", narrow, (-level.ln()).sqrt(), None),
        ("1/cosh(u)", narrow, level.recip().acosh(), None),
        ("1/(1 + u^2)", narrow, (1.0 / level - 1.0).sqrt(), None),
        ("1/(1 + u^8)", narrow, (1.0 / level - 1.0).powf(0.125), None),
        ("1 - sqrt(u^2)", narrow, 1.0 - level, None),
        ("max(1 - abs(u), 0)", narrow, 1.0 - level, None),
        ("cos(u)^n", wide, level.powf(1.0 / n).acos(), Some(PI)),
        ("((1 + cos(u))/2)^n", wide, 2.0 * level.powf(0.5 / n).acos(), Some(TAU)),
        ("exp(n*(cos(u) - 1))", wide, (1.0 + level.ln() / n).acos(), Some(TAU)),
        ("1/(1 + n*sin(u)^2)", wide, ((1.0 / level - 1.0) / n).sqrt().asin(), Some(PI)),
    ]);
    let crests = period.map_or(vec![0.0], |period| (-12..=12).map(|k| f64::from(k) * period).collect());
    let mut times: Vec<f64> = crests.iter().flat_map(|u| [u - reach, u + reach].map(|u| centre + u / speed)).collect();
    if times.iter().any(|time| time.abs().min((time - model.end).abs()) < 0.01) {
        return peaks(random);
    }
    times.retain(|time| (0.0..model.end).contains(time));
    model.params([("speed", speed), ("centre", centre), ("n", n)]);
    model.define("u", "speed*(s - centre)");
    model.state("x", 1.0, random.pick(&["0", "1", "-x/4"]));
    model.event("peak", Trigger::Crossing(format!("{shape} - {level}")));
    Case::new(model).fires("peak", times, 1.0)
}
