//! Each instruction set against plain floats.

use super::{Batch, Cpu, Kernel, LANES, Lanewise, LanewiseKernel, Pack, Vector, lanes_of};

const SAMPLES: [f64; 8] = [0.0, -0.0, 1.5, -3.0, 1e-310, f64::INFINITY, f64::NAN, 40.0];

struct EveryOperation([Batch; 3]);

impl LanewiseKernel for EveryOperation {
    type Output = Vec<Vec<f64>>;

    #[inline(always)]
    fn run<V: Lanewise>(self) -> Self::Output {
        let [a, b, c] = self.0.map(|batch| V::load(&bytemuck::cast_slice(&[batch])[0]));
        let choices = [a.min(b), a.max(b), a.if_negative(b, c), a.if_zero(b, c), V::from_lanes([0.0, 1.0, 2.0, 3.0])];
        let arithmetic = [a + b, a - b, a * b, a / b, a.mul_add(b, c), a.sqrt(), a.abs(), b.rough_log2()];
        choices.into_iter().chain(arithmetic).map(|result| lanes_of(&mut result.pack()).to_vec()).collect()
    }
}

#[test]
fn every_instruction_set_agrees_with_plain_floats() {
    for (cpu, shift) in
        [Cpu::Portable, Cpu::best(), Cpu::best().widest()].into_iter().flat_map(|it| (0..64).map(move |n| (it, n)))
    {
        let operands = [shift / 8, shift, 3].map(|shift| Batch::from_fn(|lane| SAMPLES[(lane + shift) % 8]));
        let results = cpu.run_lanewise(EveryOperation(operands));
        for lane in 0..cpu.lanes() {
            let [a, b, c] = operands.map(|batch| batch.0[lane]);
            let pick = |is_first: bool, first: f64, second: f64| if is_first { first } else { second };
            let choices =
                [pick(a < b, a, b), pick(a > b, a, b), pick(a.is_sign_negative(), b, c), pick(a == 0.0, b, c)];
            let product_sum = if matches!(cpu, Cpu::Portable) { a * b + c } else { a.mul_add(b, c) };
            let arithmetic = [(lane % LANES) as f64, a + b, a - b, a * b, a / b, product_sum, a.sqrt(), a.abs()];
            for (want, got) in choices.into_iter().chain(arithmetic).zip(&results) {
                assert!(got[lane] == want || got[lane].is_nan() && want.is_nan(), "{cpu:?} on {a}, {b}, {c}: {got:?}");
            }
            let shortfall = b.abs().log2() - results[12][lane];
            assert!(!b.is_normal() || (0.0..0.09).contains(&shortfall), "{cpu:?} on {b}: {shortfall}");
        }
    }
}

#[test]
fn a_transpose_swaps_rows_and_lanes() {
    struct Transpose;
    impl Kernel for Transpose {
        type Output = [Pack; LANES];

        #[inline(always)]
        fn run<V: Vector>(self) -> Self::Output {
            V::transpose([0.0, 10.0, 20.0, 30.0].map(|row| V::from_lanes([0.0, 1.0, 2.0, 3.0].map(|it| row + it))))
                .map(V::pack)
        }
    }
    let expected = [0.0, 1.0, 2.0, 3.0].map(|row| Pack([0.0, 10.0, 20.0, 30.0].map(|it| row + it)));
    assert_eq!([Cpu::Portable, Cpu::best()].map(|cpu| cpu.run(Transpose)), [expected; 2]);
}
