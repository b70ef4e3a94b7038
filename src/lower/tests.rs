//! Each stage of lowering on its own, against closed forms and nalgebra.

use nalgebra::{DMatrix, DVector};

use super::constrain::{Constraint, constrain, pinned};
use super::packing::Packing;
use super::series::{Network, Series, UNBOUNDED};
use super::switches::{replace_multiples, zero_multiples};
use super::{Equations, Mode, ModeKey};
use crate::expr::math::{abs, cos, exp, floor, if_else, max, sign, sin, sqrt, time};
use crate::expr::{Expr, Graph, Id, Imported, Leaf, Program, Registers, Var};
use crate::model::{Model, Surface};

const ORDER: usize = 28;

#[track_caller]
fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    let agree = got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance);
    assert!(agree && got.len() == want.len(), "got {got:?}, want {want:?}");
}

fn run(program: &Program, inputs: &[f64]) -> Vec<f64> {
    program.run(inputs, &mut Registers::default()).outputs().collect()
}

/// A model with `N` states, which have no rates yet.
fn model<const N: usize>() -> (Model, [Var; N]) {
    let mut model = Model::new();
    let states = std::array::from_fn(|index| model.state(format!("x{index}"), 0.0));
    (model, states)
}

/// A graph with these expressions of `N` states. The states are its first inputs, and the time follows them.
fn graph_of<const N: usize>(expressions: impl FnOnce([Var; N]) -> Vec<Expr>) -> (Graph, Vec<Id>) {
    let (mut graph, mut seen) = (Graph::new(), Imported::default());
    let input = |leaf| Ok(if let Leaf::Var(state) = leaf { state.index() } else { N });
    let ids = expressions(model().1).iter().map(|expr| graph.import(expr, &mut seen, input).unwrap()).collect();
    (graph, ids)
}

/// The series of `N` rates, and of the watches that follow them in the list.
fn network_of<const N: usize>(expressions: impl FnOnce([Var; N]) -> Vec<Expr>) -> Network {
    let (mut graph, ids) = graph_of(expressions);
    Network::new(&mut graph, &ids[..N], &ids[N..], ORDER)
}

fn watch_degrees(network: &Network) -> Vec<usize> {
    network.watches.iter().map(|&series| network.degrees[series]).collect()
}

#[test]
fn free_flight_and_its_gaps_are_polynomials() {
    let network = network_of(|[x, y, vx, vy]| {
        let rates = [vx.into(), vy.into(), 0.into(), (-9.8).into()];
        let watches = [vx.into(), x.into(), vy.into(), y.into(), x * y, x * x + y * y - 1.0, y - time().powi(5)];
        rates.into_iter().chain(watches).collect()
    });
    assert_eq!(watch_degrees(&network), [0, 1, 1, 2, 3, 4, 5]);
}

#[test]
fn feedback_and_functions_of_moving_states_have_no_degree() {
    let network = network_of(|[x, decaying, fixed]| {
        vec![1.into(), -decaying, 0.into(), decaying.into(), sin(x), 1.0 / x, sqrt(x), x * sin(fixed) / fixed]
    });
    assert_eq!(watch_degrees(&network), [UNBOUNDED, UNBOUNDED, UNBOUNDED, UNBOUNDED, 1]);
}

#[test]
fn a_polynomial_must_leave_two_terms_to_control_the_step() {
    let network = network_of(|[x]| vec![1.into(), x.powi(ORDER as i32 - 2), x.powi(ORDER as i32 - 1)]);
    assert_eq!(watch_degrees(&network), [ORDER - 2, UNBOUNDED]);
}

#[test]
fn only_what_can_grow_unseen_counts_as_nonlinear() {
    let counts = |watch: fn(Var) -> Expr| !network_of(|[x]| vec![-x, watch(x)]).nonlinear.is_empty();
    assert!(counts(exp) && counts(sqrt) && counts(|x| 1.0 / x) && counts(|x| x.powi(5)));
    assert!(!counts(sin) && !counts(|x| x / 3.0) && !counts(|x| x.powi(4)));
}

#[test]
fn constant_factors_and_chains_of_additions_make_one_sum() {
    let network = network_of(|[x, y]| vec![1.into(), 1.into(), (2.0 * x) * (y / 4.0) - 3.0 * x + y - 7.0]);
    let Series::Sum(terms) = &network.series[network.watches[0]] else { panic!("{:?}", network.series) };
    let sums = network.series.iter().filter(|series| matches!(series, Series::Sum(_)));
    assert_eq!((terms.len(), sums.count()), (4, 1));
}

#[test]
fn like_operations_share_a_pack_in_the_lanes_of_their_operands() {
    let network = network_of(|states: [Var; 8]| states.map(|x| exp(x) * x).into());
    let packing = Packing::new(&network);
    // The states, the exponentials and the products fill two packs each.
    assert_eq!((packing.packs.len(), packing.packs.iter().flatten().flatten().count()), (6, 24));
    let lane = |series: usize| packing.places[series].unwrap().lane;
    for (index, series) in network.series.iter().enumerate() {
        assert!(series.operands().all(|operand| lane(operand) == lane(index)), "{series:?} has to gather");
    }
}

fn random_expression(random: &mut fastrand::Rng, states: &[Var], depth: u32) -> Expr {
    if depth == 0 {
        return states[random.usize(..states.len())].into();
    }
    let [a, b] = [(); 2].map(|()| {
        let depth = random.u32(..depth);
        random_expression(random, states, depth)
    });
    [&a + &b, &a - 2.0 * &b, &a * &b, &a * &a, &a / &b, sin(&a), sqrt(&a), exp(&b)][random.usize(..8)].clone()
}

#[test]
fn every_series_is_packed_once_with_its_like_and_after_its_operands() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let network =
            network_of(|states: [Var; 6]| (0..9).map(|_| random_expression(&mut random, &states, 5)).collect());
        for packing in [Packing::new(&network), Packing::apart(&network)] {
            let mut is_ready = vec![false; network.series.len()];
            for &pack in &packing.order {
                let members: Vec<usize> = packing.packs[pack].into_iter().flatten().collect();
                let kind = |index: usize| std::mem::discriminant(&network.series[index]);
                for &index in &members {
                    let place = packing.places[index].unwrap();
                    assert_eq!((place.pack, packing.packs[pack][place.lane]), (pack, Some(index)), "seed {seed}");
                    assert!(!is_ready[index] && kind(index) == kind(members[0]), "seed {seed}");
                    assert!(network.series[index].operands().all(|operand| is_ready[operand]), "seed {seed}");
                }
                members.into_iter().for_each(|index| is_ready[index] = true);
            }
            let states = network.series.iter().filter(|series| matches!(series, Series::State { .. }));
            let mut needed = states.flat_map(Series::earlier_operands).chain(network.watches.iter().copied());
            assert!(needed.all(|index| is_ready[index]), "seed {seed}");
        }
    }
}

#[test]
fn multiples_of_a_function_have_one_normal_form_however_they_are_written() {
    let (graph, ids) = graph_of(|[x, y]| {
        let multiples = [x - 2.0 * y + 1.0, 2.0 * y - x - 1.0, 4.0 * (1.0 + x) - y * 8.0, -(y - x) - y + 1.0];
        let others = [x - 2.0 * y, x + 2.0 * y + 1.0, x - 2.0 * y + 1.5, x * (x - 2.0 * y + 1.0)];
        multiples.into_iter().chain(others).collect()
    });
    let mut functions = ids.clone();
    zero_multiples(&graph, &mut functions, ids[..1].iter().copied());
    assert_eq!((&functions[..4], &functions[4..]), (&[Id::ZERO; 4][..], &ids[4..]));
}

#[test]
fn on_a_switch_its_multiples_are_exactly_zero_within_other_expressions() {
    let (mut graph, ids) = graph_of(|[x, y]| vec![x - 0.5, sqrt(1.0 - 2.0 * x) + y, x + y]);
    let on_switch = replace_multiples(&mut graph, &ids[1..], ids[0], Id::ZERO);
    assert_eq!(run(&Program::new(&graph, &on_switch), &[0.75, 3.0]), [3.0, 3.75]);
}

#[test]
fn symbolic_elimination_agrees_with_nalgebra() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..=6);
        let states = count + random.usize(..3);
        // Sparse matrices with a heavy diagonal, so that no principal minor of their product vanishes.
        let [slopes, pushes] = [(); 2].map(|()| {
            let entry = |i, j| f64::from(i == j) * 8.0 + f64::from(random.bool()) * (random.f64() - 0.5);
            DMatrix::from_fn(count, states, entry)
        });
        let free = DVector::from_fn(states, |_, _| random.f64() - 0.5);

        // Each entry is an input after the states and the time, so that nothing is folded to a number.
        let (mut graph, mut inputs) = (Graph::new(), vec![0.0; states + 1]);
        let mut symbol = |graph: &mut Graph, value: f64| {
            inputs.push(value);
            if value == 0.0 { Id::ZERO } else { graph.input(inputs.len() - 1) }
        };
        let mut rates: Vec<Id> = free.iter().map(|&rate| symbol(&mut graph, rate)).collect();
        let constraint = |row: usize| {
            let function = (0..states).fold(Id::ZERO, |sum, state| {
                let (slope, state) = (symbol(&mut graph, slopes[(row, state)]), graph.input(state));
                graph.add_product(sum, slope, state)
            });
            let direction = (0..states).map(|state| (state, symbol(&mut graph, pushes[(row, state)])));
            Constraint { surface: None, function, direction: direction.filter(|push| push.1 != Id::ZERO).collect() }
        };
        let constraints: Vec<Constraint> = (0..count).map(constraint).collect();
        let solution = constrain(&mut graph, &mut rates, &constraints, &mut Default::default());
        let evaluate = |ids: &[Id]| run(&Program::new(&graph, ids), &inputs);

        let matrix = &slopes * pushes.transpose();
        let strengths = matrix.clone().lu().solve(&-(&slopes * &free)).unwrap();
        assert_close(&evaluate(&solution.multipliers), strengths.as_slice(), 1e-15);
        assert_close(&evaluate(&rates), (free + pushes.transpose() * strengths).as_slice(), 1e-14);
        assert_close(&[evaluate(&solution.pivots).iter().product::<f64>() / matrix.determinant()], &[1.0], 1e-14);
    }
}

#[test]
fn states_are_pinned_by_as_many_constraints() {
    let pinned = |held: &[&[usize]]| Vec::from_iter(pinned(&held.iter().map(|states| states.to_vec()).collect()));
    assert_eq!(pinned(&[&[1, 2], &[0, 1], &[0]]), [0, 1, 2], "a stack on a floor");
    assert_eq!(pinned(&[&[0, 1], &[0, 1], &[2, 3]]), [0, 1], "a ball in a groove, and one on a slope");
    assert_eq!(pinned(&[&[0, 1, 2, 3], &[0, 1], &[0, 1]]), [0, 1], "a ball that slides on one in a groove");
    assert!(pinned(&[&[0, 1], &[1, 2]]).is_empty(), "a stack in free fall");
}

/// A lowered model. All that the tests know of the fields of [`Equations`] and [`Mode`] is here.
struct Lowered(Equations);

impl Lowered {
    fn new<const N: usize>(rates: impl FnOnce(&mut Model, [Var; N]) -> [Expr; N]) -> Self {
        let (mut model, states) = model();
        let rates = rates(&mut model, states);
        states.into_iter().zip(rates).for_each(|(state, rate)| model.rate(state, rate));
        Self(Equations::new(&model).unwrap())
    }

    /// For each switch, whether it guards a singularity.
    fn guards(&self) -> Vec<bool> {
        self.0.switches.iter().map(|switch| switch.guards_singularity).collect()
    }

    fn switch_count(&self) -> usize {
        self.0.switches.len()
    }

    /// The values at a point, which is the states and then the time, with every latch on its function's side.
    fn values(&self, point: &[f64]) -> Vec<f64> {
        let mut values = [point, &self.0.param_values].concat();
        values.resize(self.0.blank_values().len(), 0.0);
        for switch in &self.0.switches {
            if let Some(centre) = switch.centre {
                values[centre.0] = run(&switch.program, &values)[0].round();
            }
            let function = run(&switch.program, &values)[0];
            values[switch.latch.0] = if function == 0.0 { 0.0 } else { function.signum() };
        }
        values
    }

    /// The rates at one point, with the latches of another.
    fn rates(&self, point: &[f64], latched_at: &[f64]) -> Vec<f64> {
        let mut values = self.values(latched_at);
        values[..point.len()].copy_from_slice(point);
        run(&Mode::new(&self.0, ModeKey::default(), None).rates, &values)
    }

    /// The rates and the contact forces, at rest on every surface.
    fn resting(&self, point: &[f64]) -> [Vec<f64>; 2] {
        let (count, values) = (self.0.surfaces.len(), self.values(point));
        let mode = Mode::new(&self.0, ModeKey { resting: (0..count).collect(), ..ModeKey::default() }, None);
        [run(&mode.rates, &values), run(&mode.watches, &values)[..count].to_vec()]
    }

    /// The rates and the weights of the positive sides, sliding along every switch.
    fn sliding(&self, point: &[f64]) -> [Vec<f64>; 2] {
        let (sliding, values) = ((0..self.switch_count()).collect(), self.values(point));
        let mode = Mode::new(&self.0, ModeKey { sliding, ..ModeKey::default() }, None);
        [run(&mode.rates, &values), mode.slides.iter().map(|slide| run(&slide.balance, &values)[0]).collect()]
    }
}

#[test]
fn multiples_of_a_function_share_a_latch_and_keep_their_own_signs() {
    let lowered = Lowered::new(|model, [x, y, _, _, _]| {
        let gain = model.param("gain", -3.0);
        [sign(x - y), sign(2.0 * y - 2.0 * x), sign(gain * (x - y)), if_else(y.less_than(x), 5.0, 7.0), max(x, y)]
    });
    assert_eq!(lowered.switch_count(), 1);
    let rates = |x, y| lowered.rates(&[x, y, 0.0, 0.0, 0.0, 0.0], &[x, y, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(rates(3.0, 2.0), [1.0, -1.0, -1.0, 5.0, 3.0]);
    assert_eq!(rates(2.0, 2.0), [0.0, 0.0, 0.0, 7.0, 2.0]);
    assert_eq!(rates(1.0, 2.0), [-1.0, 1.0, 1.0, 7.0, 2.0]);
}

#[test]
fn only_different_functions_of_what_moves_get_latches_of_their_own() {
    assert_eq!(Lowered::new(|_, [x]| [sign(x) + sign(x - 1.0) + abs(time())]).switch_count(), 3);
    let fixed = Lowered::new(|model, [x, mode]| [x * sign(mode) + abs(model.param("p", 1.0)), 0.into()]);
    assert_eq!(fixed.switch_count(), 0);
}

#[test]
fn a_latched_branch_goes_on_smoothly_past_its_switch() {
    let lowered = Lowered::new(|_, [x, _]| [abs(x), floor(x)]);
    assert_eq!(lowered.rates(&[-0.25, 0.0, 0.0], &[0.25, 0.0, 0.0]), [-0.25, 0.0]);
    for x in [-2.0, -1.25, -0.5, 0.0, 0.75, 3.0, 3.25_f64] {
        assert_eq!(lowered.rates(&[x, 0.0, 0.0], &[x, 0.0, 0.0]), [x.abs(), x.floor()]);
    }
}

#[test]
fn a_latched_angle_is_right_in_every_direction() {
    let lowered = Lowered::new(|_, [x, y]| [crate::expr::math::atan2(y, x), 1.into()]);
    for angle in (-15..=15).map(|step| 0.2 * f64::from(step)) {
        let point = [angle.cos(), angle.sin(), 0.0];
        assert_close(&lowered.rates(&point, &point), &[angle, 1.0], 1e-15);
    }
}

#[test]
fn a_switch_guards_a_singularity_only_if_a_branch_can_be_undefined() {
    let guards =
        |branch: fn(Var) -> Expr| Lowered::new(|_, [x]| [if_else(x.greater_than(0.0), branch(x), 1.0)]).guards();
    assert_eq!([guards(sqrt), guards(|x| 1.0 / x), guards(cos)], [[true], [true], [false]]);
}

/// On a unit dome the normal force is `m (g cos(a) - v²)`, at the angle `a` from the top.
#[test]
fn the_contact_force_on_a_dome_is_weight_less_centripetal_force() {
    let (mass, gravity, speed) = (3.0, 9.8, 1.5);
    let lowered = Lowered::new(|model, [x, y, vx, vy]| {
        model.add("dome", Surface::new(sqrt(x * x + y * y) - 1.0, [x, y], [vx, vy]).mass([mass, mass]));
        [vx.into(), vy.into(), 0.into(), (-gravity).into()]
    });
    for (sine, cosine) in [0.0, 0.4, -1.1, 2.0].map(f64::sin_cos) {
        let [rates, forces] = lowered.resting(&[sine, cosine, speed * cosine, -speed * sine, 0.0]);
        let normal = gravity * cosine - speed * speed;
        assert_close(&forces, &[mass * normal], 1e-13);
        assert_close(&rates, &[speed * cosine, -speed * sine, normal * sine, normal * cosine - gravity], 1e-13);
    }
}

/// Each contact carries the masses above it, at the acceleration of gravity plus that of the table.
#[test]
fn the_contact_forces_in_a_stack_add_up_from_the_top() {
    let stack_on = |table: Expr| {
        Lowered::new(|model, [a, b, u, v]| {
            model.add("table", Surface::new(a - table, [a], [u]).mass([3.0]));
            model.add("between", Surface::new(b - a - 1.0, [a, b], [u, v]).mass([3.0, 0.7]));
            [u.into(), v.into(), (-9.8).into(), (-9.8).into()]
        })
    };
    let [rates, forces] = stack_on(0.into()).resting(&[0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_close(&forces, &[3.7 * 9.8, 0.7 * 9.8], 1e-13);
    assert_eq!(rates, [0.0; 4], "a stack at rest must not creep by rounding");

    let (height, speed) = 0.5_f64.sin_cos();
    let [rates, forces] = stack_on(sin(time())).resting(&[height, height + 1.0, speed, speed, 0.5]);
    assert_close(&forces, &[3.7 * (9.8 - height), 0.7 * (9.8 - height)], 1e-13);
    assert_close(&rates, &[speed, speed, -height, -height], 1e-14);
}

/// To keep `x = sin(t)`, the mean of the sign must be `(y - cos(t)) / 2`, which is `2 weight - 1`.
#[test]
fn the_weight_of_a_slide_keeps_the_motion_on_a_moving_switch() {
    let lowered = Lowered::new(|_, [x, y]| {
        let side = sign(x - sin(time()));
        [y - 2.0 * &side, exp(side)]
    });
    for (y, t) in [(0.0, 0.0), (0.5, 1.0), (-1.5, 2.5_f64)] {
        let [rates, weights] = lowered.sliding(&[t.sin(), y, t]);
        let weight = 0.5 + (y - t.cos()) / 4.0;
        assert_close(&weights, &[weight], 1e-15);
        assert_close(&rates, &[t.cos(), weight * 1f64.exp() + (1.0 - weight) * (-1f64).exp()], 1e-15);
    }
}

/// The means of the signs solve `a - 2b = 0.3` and `2a + b = 0.1`, so they are 0.1 and -0.1.
#[test]
fn the_weights_of_coupled_slides_are_solved_together() {
    let lowered = Lowered::new(|_, [x, y]| [0.3 - sign(x) + 2.0 * sign(y), 0.1 - 2.0 * sign(x) - sign(y)]);
    let [rates, weights] = lowered.sliding(&[0.0; 3]);
    assert_close(&weights, &[0.55, 0.45], 1e-15);
    assert_eq!(rates, [0.0; 2]);
}
