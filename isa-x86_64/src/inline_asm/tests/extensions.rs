//! The instructions that `iced-x86` encodes.

use super::{assert_agreement, decoded, ours, theirs};
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, OpKind};
use std::collections::{BTreeMap, BTreeSet};

/// A register, and memory at `64(%rcx,%rbx,4)` or with a vector for `%rbx`, for each digit; then immediates.
fn tails() -> impl Iterator<Item = [u8; 5]> {
    (0..8).flat_map(|digit| [[0xc1 | digit << 3, 1, 2, 0, 0], [0x44 | digit << 3, 0x99, 0x40, 1, 2]])
}

/// The bytes before an opcode, in each encoding and map, with each prefix, width and length.
fn heads() -> Vec<Vec<u8>> {
    let mut heads = Vec::new();
    for (selector, prefix) in (0..).zip([&[][..], &[0x66], &[0xf3], &[0xf2]]) {
        for wide in [0, 1] {
            let rex = &[0x4c][..usize::from(wide)];
            heads.extend([&[0x0f][..], &[0x0f, 0x38], &[0x0f, 0x3a]].map(|map| [prefix, rex, map].concat()));
            // The extra operand is absent, or register 5.
            for extra in [0x78, 0x50] {
                let middle = wide << 7 | extra | selector;
                heads.extend((1..4).flat_map(|map| [0, 4].map(|length| vec![0xc4, 0xe0 | map, middle | length])));
                // Three lengths; then with a mask, with zeroing too, and with a broadcast or a rounding.
                for last in [0x08, 0x28, 0x48, 0x0b, 0x2b, 0x4b, 0xcb, 0x18, 0x38, 0x58, 0x79] {
                    let high = if last & 7 == 0 { 0xe0 } else { 0xf0 };
                    heads.extend([1, 2, 3, 5, 6].map(|map| vec![0x62, high | map, middle | 4, last]));
                }
            }
        }
    }
    heads
}

/// Every form in the maps of two and three bytes, as text, and whether it has a vector, a mask or a VEX prefix.
fn every_form() -> Vec<(String, bool)> {
    let mut forms = BTreeMap::<_, (Instruction, bool)>::new();
    for mut bytes in heads() {
        let length = bytes.len();
        bytes.resize(length + 6, 0);
        for opcode in 0..=255 {
            for tail in tails() {
                bytes[length] = opcode;
                bytes[length + 1..].copy_from_slice(&tail);
                let it = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
                if !it.is_invalid() && !it.op_kinds().any(|kind| kind == OpKind::NearBranch64) {
                    let rounding = (it.rounding_control(), it.suppress_all_exceptions());
                    let key =
                        (it.code(), tail[0] >> 6, it.op_mask(), it.zeroing_masking(), it.is_broadcast(), rounding);
                    forms.entry(key).or_insert((it, matches!(bytes[0], 0xc4 | 0x62)));
                }
            }
        }
    }
    let mut formatter = GasFormatter::new();
    let text = |(instruction, has_vex)| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let is_needed = (has_vex || text.contains("mm")) && !text.contains("%tmm") && !text.starts_with("vpermil2");
        (text, is_needed)
    };
    forms.into_values().map(text).collect()
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs the tools of an x86-64 host")]
fn every_form_of_every_extension_agrees_with_the_system_assembler() {
    // A mark between lines keeps them apart, whatever each becomes.
    const MARK: &str = "int3";
    let source =
        |forms: &[(String, bool)]| forms.iter().map(|(text, _)| format!("{text}; {MARK}\n")).collect::<String>();
    // The system's assembler may not know the newest, and does not read all that the decoder writes.
    let mut forms = every_form();
    let complaints = theirs(&source(&forms)).err().unwrap_or_default();
    let errors = complaints.lines().filter(|line| line.contains("Error"));
    let refused: BTreeSet<usize> = errors.filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();
    let mut line = 1..;
    forms.retain(|_| !refused.contains(&line.next().unwrap()));

    let expected = decoded(&theirs(&source(&forms)).unwrap());
    let (mut agreed, mut faults) = (0, Vec::new());
    for ((text, is_needed), expected) in forms.iter().zip(expected.split(|text| text == MARK)) {
        // Given a 64-bit register that only takes or gives low bits, GNU as may encode its 32-bit name.
        let narrowed = |text: &str| text.replace("%r8d", "%r8").replace("%e", "%r");
        let is_narrowed = |found: &[String]| found == [text.clone()] && narrowed(text) == narrowed(&expected[0]);
        match ours(text).map(|bytes| decoded(&bytes)) {
            Ok(found) if found == expected || is_narrowed(&found) => agreed += 1,
            Err(_) if !is_needed => {}
            found => faults.push(format!("{text} gave {found:?}, not {expected:?}")),
        }
    }
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
    assert!(agreed > 10_000, "only {agreed} forms were compared");
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs the tools of an x86-64 host")]
fn other_spellings_agree_with_the_system_assembler() {
    assert_agreement(
        "blendvps %xmm0, %xmm1, %xmm2; pblendvb %xmm1, %xmm2; sha256rnds2 %xmm0, (%rax), %xmm2; vmovd %rax, %xmm1
         cmpnleps %xmm0, %xmm1; vcmpgt_oqpd (%rax), %ymm1, %ymm2; vcmpeq_oqss %xmm0, %xmm1, %k1; vpcmpnltuq %zmm0, %zmm1, %k1
         pclmulhqlqdq %xmm0, %xmm1; vpclmullqhqdq %ymm0, %ymm1, %ymm2; vcvtpd2psy %ymm0, %xmm1; rorxq $3, %rax, %rbx
         vpaddd %zmm0, %zmm1, %zmm2 {z} {%k1}; VPADDD %fs:-4(,%r9,2){1to8}, %YMM1, %YMM2; vmovups 0x1000, %zmm31
         vpscatterdd %zmm0, 8(,%zmm17,4){%k7}; fnstsw %ax; fstcw (%rax); xabort $1; extrq $4, $8, %xmm1; nopl 0(%r13)
         movd %rcx, %mm6; movd %mm7, %rax; movq (%rax), %mm1; cvtsi2sd (%rax), %xmm0; movq %rax, %cr3; movl %ds, %eax; push %fs
         femms; fchs; fprem1; fucompp; fld1; vpaddd 4(%rip), %ymm0, %ymm1; vpshufd $1, 64(%rip), %zmm1; vmovd (%eax), %xmm0",
    );
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "needs the tools of an x86-64 host")]
fn intel_syntax_agrees_with_the_system_assembler() {
    assert_agreement(
        ".intel_syntax noprefix
         mov rax, [rbx + rcx*8 - 16]; mov DWORD PTR 8[rbp], 5; lea ecx, [4*rsi + 3]; add byte ptr [rax][rdx], -1; inc qword ptr [rdi]
         movzx eax, word ptr [rsi]; movsx rax, byte ptr [rsi]; movsxd rax, dword ptr [rsi]; movzx eax, bl; mov rax, fs:[0x28]
         mov rax, qword ptr gs:48; shl word ptr [rax], cl; shld rax, rbx, 3; imul eax, [rax + rsp], 7; lock xadd [rdi], eax
         1: jne 1b; call rax; jmp qword ptr [rip + 8]; rep stosd; rep movsb; enter 16, 0; push 1; cqo; ret 8
         fld tbyte ptr [rax]; fild word ptr [rax]; fistp qword ptr [rax]; fsub dword ptr [rax]; fnstcw word ptr [rax]; fxch st(2)
         fsub st(1), st; fsub st, st(1); fsubp st(2), st; fdivr st(3), st; fdivrp; fdiv st(2); in al, dx; setb byte ptr [rax]
         movsd xmm0, qword ptr [rax]; movd xmm0, dword ptr [rax]; cvtsi2sd xmm0, qword ptr [rax]; crc32 eax, word ptr [rax]
         pshufd xmm1, xmmword ptr [rax], 27; vcvtpd2ps xmm0, ymmword ptr [rax]; vgatherdps ymm0, [rax + ymm1*4], ymm2
         vaddps zmm0{k1}{z}, zmm1, dword ptr [rax]{1to16}; vaddps zmm0, zmm1, zmm2, {rz-sae}; pinsrw xmm0, word ptr [rax], 1
         cmp al, '['; cmp al, ','; mov byte ptr [rax + '+'], '\\n'; mov eax, dword ptr 4; push qword ptr [rax]
         .att_syntax
         mov %rax, %rbx",
    );
}

#[test]
fn intel_syntax_never_drops_a_size() {
    for line in ["mov dword ptr [rax], rcx", "mov eax, byte ptr [rax]", "add rax, dword ptr [rax]"] {
        assert!(ours(&format!(".intel_syntax noprefix; {line}")).is_err(), "{line}");
    }
    assert_ne!(ours(".intel_syntax noprefix; push word ptr [rax]"), ours("pushq (%rax)"));
}

/// These decode alike in either encoding, but need different processors.
#[test]
fn the_encoding_is_the_oldest_unless_another_is_asked_for() {
    let cases = [
        ("vpaddd %xmm0, %xmm1, %xmm2", 0xc5),
        ("vmovups 1024(%rax), %ymm0", 0xc5),
        ("{evex} vpaddd %xmm0, %xmm1, %xmm2", 0x62),
        ("vpdpbusd %xmm0, %xmm1, %xmm2", 0x62),
        ("{vex} vpdpbusd %xmm0, %xmm1, %xmm2", 0xc4),
    ];
    cases.into_iter().for_each(|(text, first)| assert_eq!(ours(text).unwrap()[0], first, "{text}"));
}

#[test]
fn what_cannot_be_encoded_is_refused() {
    let cases = [
        ("vcvtpd2ps (%rax), %xmm0", "needs a size suffix"),
        ("vpshufd $256, %ymm0, %ymm1", "the immediate does not fit"),
        ("vpaddd %ymm0, %xmm1, %xmm2", "do not fit"),
        ("paddd %xmm0, %xmm1{%k1}", "do not fit"),
        ("vptest %xmm16, %xmm1", "do not fit"),
        ("vpaddd (%rax){1to8}, %zmm1, %zmm2", "do not fit"),
        ("vpaddd {rn-sae}, %zmm0, %zmm1, %zmm2", "do not fit"),
        ("vaddps {rn-sae}, (%rax), %zmm1, %zmm2", "do not fit"),
        ("vmovups %zmm0, (%rax){%k1}{z}", "do not fit"),
        ("vpscatterdd %zmm0, (%rax,%zmm1,4)", "do not fit"),
        ("blendvps %xmm3, %xmm1, %xmm2", "do not fit"),
        ("rorxl $3, %rax, %rbx", "do not fit"),
        ("fld (%rax)", "needs a size suffix"),
        ("retf", "`retf` is not supported"),
    ];
    for (text, expected) in cases {
        let error = ours(text).unwrap_err();
        assert!(error.contains(expected), "{text} gave {error}");
    }
}
