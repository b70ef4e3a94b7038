//! The encoder against an assembler, and generated code against the interpreter.

use super::encode::Operand::{Memory, Register};
use super::encode::*;
use super::{Code, routines, straight_line};
use crate::model::{Backend, Model, Settings};
use crate::numeric::{Cpu, Pack};
use crate::tape::interpret::Checked;
use crate::tape::tests::{KINDS, RandomTape, exponential};
use crate::tape::{Row, Tape};

const RAX: Base = OPERAND_BASES[0];
const RCX: Base = OPERAND_BASES[1];
const RDX: Base = OPERAND_BASES[2];
const R8: Base = OPERAND_BASES[3];

fn row(row: Row) -> Operand {
    Operand::row(row).unwrap()
}

fn past(base: Base, rows: Row) -> Operand {
    row(based(base, rows))
}

fn last_lane_of(index: Row) -> Operand {
    let Memory(base, offset) = row(index) else { unreachable!() };
    Memory(base, offset + 24)
}

#[track_caller]
fn assert_encodes(assembly: &str, bytes: &str, encode: impl Fn(&mut Encoder)) {
    let mut code = Encoder::new(if assembly.contains("zmm") { Width::Eight } else { Width::Four });
    encode(&mut code);
    let got: Vec<String> = code.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(got.join(" "), bytes, "{assembly}");
}

/// The bytes are those that GNU `as` 2.40 makes of the text beside them, under `.intel_syntax noprefix`.
#[test]
fn every_instruction_has_the_bytes_that_an_assembler_gives() {
    assert_encodes("{disp32} vmovapd ymm0, [rdi]", "c5 fd 28 87 00 00 00 00", |code| {
        _ = code.emit(LOAD, 0, UNUSED, row(0))
    });
    assert_encodes("vmovapd ymm15, [rdi + 5120]", "c5 7d 28 bf 00 14 00 00", |code| {
        _ = code.emit(LOAD, 15, UNUSED, row(160))
    });
    assert_encodes("{load} vmovapd ymm3, ymm12", "c4 c1 7d 28 dc", |code| _ = code.emit(LOAD, 3, UNUSED, Register(12)));
    assert_encodes("vmovapd [rsi + 6400], ymm9", "c5 7d 29 8e 00 19 00 00", |code| {
        _ = code.emit(STORE, 9, UNUSED, past(PASS_BASE, 200))
    });
    assert_encodes("vmovapd [r8 + 160], ymm1", "c4 c1 7d 29 88 a0 00 00 00", |code| {
        _ = code.emit(STORE, 1, UNUSED, past(R8, 5))
    });
    assert_encodes("vaddpd ymm1, ymm2, ymm3", "c5 ed 58 cb", |code| _ = code.emit(ADD, 1, 2, Register(3)));
    assert_encodes("vaddpd ymm8, ymm15, ymm9", "c4 41 05 58 c1", |code| _ = code.emit(ADD, 8, 15, Register(9)));
    assert_encodes("vsubpd ymm7, ymm8, [rax + 992]", "c5 bd 5c b8 e0 03 00 00", |code| {
        _ = code.emit(SUB, 7, 8, past(RAX, 31))
    });
    assert_encodes("vmulpd ymm10, ymm0, [rcx + 128]", "c5 7d 59 91 80 00 00 00", |code| {
        _ = code.emit(MUL, 10, 0, past(RCX, 4))
    });
    assert_encodes("vdivpd ymm4, ymm5, [rdx + 33554432]", "c5 d5 5e a2 00 00 00 02", |code| {
        _ = code.emit(DIV, 4, 5, past(RDX, 1 << 20))
    });
    assert_encodes("vfmadd231pd ymm1, ymm2, ymm3", "c4 e2 ed b8 cb", |code| _ = code.emit(MUL_ADD, 1, 2, Register(3)));
    assert_encodes("vfmadd231pd ymm14, ymm13, [r8 + 224]", "c4 42 95 b8 b0 e0 00 00 00", |code| {
        _ = code.emit(MUL_ADD, 14, 13, past(R8, 7))
    });
    assert_encodes("vbroadcastsd ymm11, qword ptr [rdi + 5144]", "c4 62 7d 19 9f 18 14 00 00", |code| {
        _ = code.emit(BROADCAST, 11, UNUSED, last_lane_of(160))
    });
    assert_encodes("vpermpd ymm2, ymm10, 0x1b", "c4 c3 fd 01 d2 1b", |code| {
        code.emit(PERMUTE, 2, UNUSED, Register(10)).immediate(0x1b)
    });
    assert_encodes("vpermpd ymm12, [rdi + 288], 0xe1", "c4 63 fd 01 a7 20 01 00 00 e1", |code| {
        code.emit(PERMUTE, 12, UNUSED, row(9)).immediate(0xe1)
    });
    assert_encodes("vpermilpd ymm9, ymm4, 5", "c4 63 7d 05 cc 05", |code| {
        code.emit(PERMUTE_IN_HALVES, 9, UNUSED, Register(4)).immediate(5)
    });
    assert_encodes("vblendpd ymm1, ymm2, ymm11, 6", "c4 c3 6d 0d cb 06", |code| {
        code.emit(BLEND, 1, 2, Register(11)).immediate(6)
    });
    assert_encodes("vblendvpd ymm1, ymm2, ymm3, ymm12", "c4 e3 6d 4b cb c0", |code| {
        code.emit(BLEND_BY_SIGN, 1, 2, Register(3)).immediate(12 << 4)
    });
    assert_encodes("vblendvpd ymm8, ymm9, [rsi + 192], ymm4", "c4 63 35 4b 86 c0 00 00 00 40", |code| {
        code.emit(BLEND_BY_SIGN, 8, 9, past(PASS_BASE, 6)).immediate(4 << 4)
    });
    assert_encodes("lea rsi, [rdi + 160]", "48 8d b7 a0 00 00 00", |code| code.point(PASS_BASE, 5).unwrap());
    assert_encodes("lea rax, [rdi + 5120]", "48 8d 87 00 14 00 00", |code| code.point(RAX, 160).unwrap());
    assert_encodes("lea rcx, [rdi + 5152]", "48 8d 8f 20 14 00 00", |code| code.point(RCX, 161).unwrap());
    assert_encodes("lea rdx, [rdi + 5184]", "48 8d 97 40 14 00 00", |code| code.point(RDX, 162).unwrap());
    assert_encodes("lea r8, [rdi + 32000]", "4c 8d 87 00 7d 00 00", |code| code.point(R8, 1000).unwrap());
    assert_encodes("vzeroupper; ret", "c5 f8 77 c3", |code| code.end_function());
    assert_encodes("routine: ret; call routine; call routine", "c3 e8 fa ff ff ff e8 f5 ff ff ff", |code| {
        code.end_routine();
        code.call(0).unwrap();
        code.call(0).unwrap();
    });
}

#[test]
fn so_has_every_instruction_of_eight_lanes() {
    assert_encodes("vmovapd zmm15, [rdi + 8128]", "62 71 fd 48 28 7f 7f", |code| {
        _ = code.emit(LOAD, 15, UNUSED, row(127))
    });
    assert_encodes("vmovapd zmm31, [rdi + 8192]", "62 61 fd 48 28 bf 00 20 00 00", |code| {
        _ = code.emit(LOAD, 31, UNUSED, row(128))
    });
    assert_encodes("vmovapd [rsi + 12800], zmm20", "62 e1 fd 48 29 a6 00 32 00 00", |code| {
        _ = code.emit(STORE, 20, UNUSED, past(PASS_BASE, 200))
    });
    assert_encodes("vmovapd [r8 + 320], zmm1", "62 d1 fd 48 29 48 05", |code| {
        _ = code.emit(STORE, 1, UNUSED, past(R8, 5))
    });
    assert_encodes("vaddpd zmm8, zmm23, zmm25", "62 11 c5 40 58 c1", |code| _ = code.emit(ADD, 8, 23, Register(25)));
    assert_encodes("vsubpd zmm7, zmm8, zmm16", "62 b1 bd 48 5c f8", |code| _ = code.emit(SUB, 7, 8, Register(16)));
    assert_encodes("vmulpd zmm26, zmm0, [rcx + 256]", "62 61 fd 48 59 51 04", |code| {
        _ = code.emit(MUL, 26, 0, past(RCX, 4))
    });
    assert_encodes("vdivpd zmm4, zmm5, [rdx + 67108864]", "62 f1 d5 48 5e a2 00 00 00 04", |code| {
        _ = code.emit(DIV, 4, 5, past(RDX, 1 << 20))
    });
    assert_encodes("vfmadd231pd zmm17, zmm30, zmm9", "62 c2 8d 40 b8 c9", |code| {
        _ = code.emit(MUL_ADD, 17, 30, Register(9))
    });
    assert_encodes(
        "vpmovq2m k1, zmm28; vblendmpd zmm1{k1}, zmm18, [rax + 192]",
        "62 92 fe 48 39 cc 62 f2 ed 41 65 48 03",
        |code| code.select(1, 28, past(RAX, 3), 18),
    );
}

#[test]
fn a_row_beyond_a_32_bit_offset_is_refused() {
    let first_beyond = (1 << 31) / size_of::<Pack>();
    assert!(Operand::row(first_beyond - 1).is_some() && Operand::row(first_beyond).is_none());
    assert!(Encoder::default().point(RAX, first_beyond).is_none());
}

/// Asks the CPU itself, so that a fault in [`Cpu::best`] fails the tests below and does not skip them.
fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

#[test]
fn code_is_generated_only_where_it_is_allowed_and_can_run() {
    let has_code = |cpu, may_generate_code| Tape::new(exponential(8).0, cpu, may_generate_code).native.is_some();
    assert_eq!(has_code(Cpu::best(), true), has_avx2());
    assert!(!has_code(Cpu::best(), false) && !has_code(Cpu::Portable, true));
}

#[test]
fn a_model_has_generated_code_on_the_native_back_end_alone() {
    let mut model = Model::new();
    let x = model.state("x", 1.0);
    model.rate(x, -x * x);
    for (backend, expected) in [(Backend::Native, has_avx2()), (Backend::Simd, false), (Backend::Portable, false)] {
        let integrator = model.compile_with(Settings::new().backend(backend)).unwrap();
        // The tape lies private, several layers down, and only its `Debug` form shows through them.
        let description = format!("{:?}", integrator.compiled());
        assert!(description.contains(if expected { "native: Some(" } else { "native: None" }), "{backend:?}");
    }
}

/// The tape's instructions are taken away, so that only the generated code can compute anything.
#[test]
fn expanding_a_tape_runs_its_generated_code() {
    if has_avx2() {
        let (instructions, mut rows, series) = exponential(8);
        let mut tape = Tape::new(instructions, Cpu::best(), true);
        tape.instructions = Checked::new(Vec::new());
        tape.expand(&mut rows);
        assert!((rows[series + 8].0[0] * 40320.0 - 1.0).abs() < 1e-15);
    }
}

/// Returns whether the code was one straight line. Both machines fuse the same operations, so every bit must agree.
fn assert_agrees_with_the_interpreter(seed: u64, length: usize, order: usize) -> bool {
    let mut random = RandomTape::new(seed, order);
    let tape = Checked::new((0..length).map(|index| random.instruction((index + seed as usize) % KINDS)).collect());
    let code = Code::generate(&tape, Cpu::best()).expect("the CPU has AVX2, and the tape is short enough");
    let [mut interpreted, mut native] = [(); 2].map(|()| random.memory(tape.rows_needed()));
    tape.run(&mut interpreted, Cpu::best());
    tape.run_calls(&mut native, Cpu::best());
    assert!(native != interpreted, "seed {seed}: nothing is left for the generated code");
    code.run(&mut native);
    for (row, (got, want)) in native.iter().zip(&interpreted).enumerate() {
        assert!(want.0.iter().all(|value| value.is_finite()), "seed {seed}: row {row} is {want:?}");
        assert_eq!(got.0.map(f64::to_bits), want.0.map(f64::to_bits), "seed {seed}, row {row}: {got:?}, not {want:?}");
    }
    assert_eq!(code.entry == 0, straight_line(&tape, Width::Four).is_some());
    code.entry == 0
}

#[test]
fn straight_line_code_agrees_with_the_interpreter() {
    for seed in (0..200).filter(|_| has_avx2()) {
        assert!(assert_agrees_with_the_interpreter(seed, 8 + seed as usize % 16, 2 + seed as usize % 29));
    }
}

#[test]
fn routines_agree_with_the_interpreter() {
    for seed in (0..10).filter(|_| has_avx2()) {
        assert!(!assert_agrees_with_the_interpreter(seed, 600, 28));
    }
}

#[test]
fn a_very_long_tape_is_left_to_the_interpreter() {
    let mut random = RandomTape::new(0, 28);
    let tape = Checked::new((0..5000).map(|index| random.instruction(index % KINDS)).collect());
    assert!(straight_line(&tape, Width::Four).is_none() && routines::generate(&tape, Width::Four).is_none());
}
