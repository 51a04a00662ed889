//! LLVM's `llvm.x86.*`, as other names for the intrinsics of C.

use luffer_ir::builder::{Builder, Value};
use luffer_ir::{BOOL, Features, PTR, Type};

use crate::{Intrinsic, Operand, table};

/// `llvm:c`, where `llvm` lacks its extension and its width, and `c` its start. A `*` is any kind of lane. A third
/// part lists the operands that make C's arguments, if they are in another order. Of equal names, the first that fits
/// the operands counts.
const NAMES: &str = "
    mmx.emms:empty pause:pause lfence:lfence sfence:sfence mfence:mfence clflush:clflush clflushopt:clflushopt clwb:clwb
    vzeroupper:_mm256_zeroupper vzeroall:_mm256_zeroall rdtsc:__rdtsc rdtscp:__rdtscp xgetbv:_xgetbv
    rdrand.16:_rdrand16_step rdrand.32:_rdrand32_step rdrand.64:_rdrand64_step
    rdseed.16:_rdseed16_step rdseed.32:_rdseed32_step rdseed.64:_rdseed64_step
    addcarry.32:_addcarry_u32 addcarry.64:_addcarry_u64 subborrow.32:_subborrow_u32 subborrow.64:_subborrow_u64
    bextr.32:__bextr_u32 bextr.64:__bextr_u64 bzhi.32:_bzhi_u32 bzhi.64:_bzhi_u64
    pdep.32:_pdep_u32 pdep.64:_pdep_u64 pext.32:_pext_u32 pext.64:_pext_u64
    crc32.32.8:crc32_u8 crc32.32.16:crc32_u16 crc32.32.32:crc32_u32 crc32.64.64:crc32_u64

    pavg.b:avg_epu8 pavg.w:avg_epu16 pmadd.wd:madd_epi16 pmaddw.d:madd_epi16 pmadd.ub.sw:maddubs_epi16
    pmaddubs.w:maddubs_epi16 pmulh.w:mulhi_epi16 pmulhu.w:mulhi_epu16 pmul.hr.sw:mulhrs_epi16 psad.bw:sad_epu8
    mpsadbw:mpsadbw_epu8 dbpsadbw:dbsad_epu8 phminposuw:minpos_epu16 psign.*:sign_* phadd.*:hadd_* phsub.*:hsub_*
    phadd.sw:hadds_epi16 phsub.sw:hsubs_epi16 packsswb:packs_epi16 packssdw:packs_epi32 packuswb:packus_epi16
    packusdw:packus_epi32 psll.*:sll_* psrl.*:srl_* psra.*:sra_* pslli.*:slli_* psrli.*:srli_* psrai.*:srai_*
    psllv.*:sllv_* psrlv.*:srlv_* psrav.*:srav_* pternlog.*:ternarylogic_* conflict.*:conflict_*
    vpdpbusd:dpbusd_* vpdpbusds:dpbusds_* vpdpwssd:dpwssd_* vpdpwssds:dpwssds_*
    vpdpbusd:dpbusd_avx_* vpdpbusds:dpbusds_avx_* vpdpwssd:dpwssd_avx_* vpdpwssds:dpwssds_avx_*
    vpmadd52l.uq:madd52lo_epu64 vpmadd52h.uq:madd52hi_epu64 pmultishift.qb:multishift_epi64_epi8
    vpshufbitqmb:bitshuffle_epi64_mask

    pshuf.b:shuffle_epi8 pblendvb:blendv_epi8 blendvps:blendv_ps blendvpd:blendv_pd blendv.*:blendv_* insertps:insert_ps
    vpermilvar.*:permutevar_* permd:permutevar8x32_epi32 permps:permutevar8x32_ps permvar.qi:permutexvar_epi8:10
    permvar.hi:permutexvar_epi16:10 permvar.si:permutexvar_epi32:10 permvar.di:permutexvar_epi64:10
    permvar.sf:permutexvar_ps:10 permvar.df:permutexvar_pd:10 vpermi2var.*:permutex2var_*
    vpermi2var.qi:permutex2var_epi8 vpermi2var.hi:permutex2var_epi16 mask.compress:mask_compress_*:120
    mask.expand:mask_expand_*:120 pmovmskb:movemask_epi8 movmsk.*:movemask_*
    ptestz:testz_si% ptestc:testc_si% ptestnzc:testnzc_si% vtestz.*:testz_* vtestc.*:testc_* vtestnzc.*:testnzc_*

    ldu.dq:lddqu_si% maskmov.dqu:maskmoveu_si128 maskload.*:maskload_* maskstore.*:maskstore_*
    gather.d.*:mask_i32gather_* gather.q.*:mask_i64gather_*
    mask.gather.dpi:mask_i32gather_epi32:03214 mask.gather.dpq:mask_i32gather_epi64:03214
    mask.gather.dps:mask_i32gather_ps:03214 mask.gather.dpd:mask_i32gather_pd:03214
    mask.gather.qpi:mask_i64gather_epi32:03214 mask.gather.qpq:mask_i64gather_epi64:03214
    mask.gather.qps:mask_i64gather_ps:03214 mask.gather.qpd:mask_i64gather_pd:03214
    mask.scatter.dpi:mask_i32scatter_epi32 mask.scatter.dpq:mask_i32scatter_epi64 mask.scatter.dps:mask_i32scatter_ps
    mask.scatter.dpd:mask_i32scatter_pd mask.scatter.qpi:mask_i64scatter_epi32 mask.scatter.qpq:mask_i64scatter_epi64
    mask.scatter.qps:mask_i64scatter_ps mask.scatter.qpd:mask_i64scatter_pd

    min.*:min_* max.*:max_* min.*:min_round_* max.*:max_round_* add.*:add_round_* sub.*:sub_round_* mul.*:mul_round_*
    div.*:div_round_* sqrt.*:sqrt_round_* vfmadd.*:fmadd_round_* vfmaddsub.*:fmaddsub_* vfmaddsub.*:fmaddsub_round_*
    rcp.*:rcp_* rsqrt.*:rsqrt_* rcp14.*:mask_rcp14_*:120 rsqrt14.*:mask_rsqrt14_*:120 round.*:round_* addsub.*:addsub_*
    hadd.*:hadd_* hsub.*:hsub_* dpps:dp_ps dppd:dp_pd dp.*:dp_* cmp.*:cmp_* mask.cmp.*:mask_cmp_*_mask:3012
    mask.cmp.*:mask_cmp_round_*_mask:30124 fpclass.*:fpclass_*_mask mask.rndscale.*:mask_roundscale_*:2301
    mask.rndscale.*:mask_roundscale_round_*:23014 mask.scalef.*:mask_scalef_*:2301 mask.scalef.*:mask_scalef_round_*:23014
    mask.getexp.*:mask_getexp_*:120 mask.getexp.*:mask_getexp_round_*:1203
    comieq.*:comieq_* comilt.*:comilt_* comile.*:comile_* comigt.*:comigt_* comige.*:comige_* comineq.*:comineq_*
    ucomieq.*:ucomieq_* ucomilt.*:ucomilt_* ucomile.*:ucomile_* ucomigt.*:ucomigt_* ucomige.*:ucomige_*
    ucomineq.*:ucomineq_*

    cvtps2dq:cvtps_epi32 cvttps2dq:cvttps_epi32 cvtpd2dq:cvtpd_epi32 cvttpd2dq:cvttpd_epi32 cvtpd2ps:cvtpd_ps
    cvt.ps2dq:cvtps_epi32 cvtt.ps2dq:cvttps_epi32 cvt.pd2dq:cvtpd_epi32 cvtt.pd2dq:cvttpd_epi32 cvt.pd2.ps:cvtpd_ps
    cvtss2si:cvtss_si32 cvtss2si64:cvtss_si64 cvttss2si:cvttss_si32 cvttss2si64:cvttss_si64 cvtsd2ss:cvtsd_ss
    cvtsd2si:cvtsd_si32 cvtsd2si64:cvtsd_si64 cvttsd2si:cvttsd_si32 cvttsd2si64:cvttsd_si64 vcvtps2ph:cvtps_ph
    mask.cvtps2dq:mask_cvt_roundps_epi32:1203 mask.cvttps2dq:mask_cvtt_roundps_epi32:1203
    mask.cvtpd2dq:mask_cvt_roundpd_epi32:1203 mask.cvttpd2dq:mask_cvtt_roundpd_epi32:1203
    mask.cvtpd2ps:mask_cvt_roundpd_ps:1203 mask.cvtps2pd:mask_cvt_roundps_pd:1203
    mask.vcvtph2ps:mask_cvt_roundph_ps:1203 mask.vcvtps2ph:mask_cvtps_ph:2301
    mask.pmov.db:mask_cvtepi32_epi8:120 mask.pmov.dw:mask_cvtepi32_epi16:120 mask.pmov.qb:mask_cvtepi64_epi8:120
    mask.pmov.qw:mask_cvtepi64_epi16:120 mask.pmov.qd:mask_cvtepi64_epi32:120 mask.pmov.wb:mask_cvtepi16_epi8:120
    mask.pmovs.db:mask_cvtsepi32_epi8:120 mask.pmovs.dw:mask_cvtsepi32_epi16:120 mask.pmovs.wb:mask_cvtsepi16_epi8:120
    mask.pmovus.db:mask_cvtusepi32_epi8:120 mask.pmovus.dw:mask_cvtusepi32_epi16:120
    mask.pmovus.wb:mask_cvtusepi16_epi8:120

    aesenc:aesenc_si128 aesenclast:aesenclast_si128 aesdec:aesdec_si128 aesdeclast:aesdeclast_si128
    aesenc:aesenc_epi128 aesenclast:aesenclast_epi128 aesdec:aesdec_epi128 aesdeclast:aesdeclast_epi128
    aesimc:aesimc_si128 aeskeygenassist:aeskeygenassist_si128 pclmulqdq:clmulepi64_si128 pclmulqdq:clmulepi64_epi128
    vgf2p8mulb:gf2p8mul_epi8 vgf2p8affineqb:gf2p8affine_epi64_epi8 vgf2p8affineinvqb:gf2p8affineinv_epi64_epi8
    sha1msg1:sha1msg1_epu32 sha1msg2:sha1msg2_epu32 sha1nexte:sha1nexte_epu32 sha1rnds4:sha1rnds4_epu32
    sha256msg1:sha256msg1_epu32 sha256msg2:sha256msg2_epu32 sha256rnds2:sha256rnds2_epu32
    pcmpistri128:cmpistri pcmpistrm128:cmpistrm pcmpistria128:cmpistra pcmpistric128:cmpistrc pcmpistrio128:cmpistro
    pcmpistris128:cmpistrs pcmpistriz128:cmpistrz pcmpestri128:cmpestri pcmpestrm128:cmpestrm pcmpestria128:cmpestra
    pcmpestric128:cmpestrc pcmpestrio128:cmpestro pcmpestris128:cmpestrs pcmpestriz128:cmpestrz
";
const EXTENSIONS: [&str; 12] =
    ["sse", "sse2", "sse3", "ssse3", "sse41", "sse42", "avx", "avx2", "avx512", "aesni", "bmi", "fma"];
const LANES: [(&str, &str); 8] = [
    ("b", "epi8"),
    ("w", "epi16"),
    ("d", "epi32"),
    ("q", "epi64"),
    ("ps", "ps"),
    ("pd", "pd"),
    ("ss", "ss"),
    ("sd", "sd"),
];

/// Builds `llvm.x86.NAME`, where `words` are the parts of that name. A vector of `i1` is a mask with lanes of any width.
/// `None` if there is no such intrinsic with these operands and results.
pub fn llvm(b: &Builder, words: &[&str], operands: &[Value], results: &[Type]) -> Option<Result<Vec<Value>, String>> {
    let is_overload = |word: &str| word.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
    let says_little =
        |word: &str| EXTENSIONS.contains(&word) || matches!(word, "128" | "256" | "512") || is_overload(word);
    let name = words.iter().copied().filter(|word| !says_little(word)).collect::<Vec<_>>().join(".");
    let types: Vec<Type> = operands.iter().map(|&operand| b.type_of(operand)).collect();
    let widest = types.iter().chain(results).filter(|ty| ty.is_vector()).map(|ty| ty.bits()).max();
    let (start, width) = match widest {
        Some(512) => ("_mm512_", "512"),
        Some(256) => ("_mm256_", "256"),
        _ => ("_mm_", "128"),
    };
    let own = b.with_module(|module| module.symbol(b.function()).attributes().features.apply(Features::BASELINE));
    let mut candidates = NAMES.split_ascii_whitespace().filter_map(|entry| {
        let mut parts = entry.split(':');
        let lanes = lanes_named(parts.next()?, &name, results.first())?;
        let intrinsic = table::find_stem(&parts.next()?.replace('*', lanes).replace('%', width), start)?;
        let arguments: Vec<Value> = match parts.next() {
            Some(order) if order.len() != operands.len() => return None,
            Some(order) => order.bytes().map(|digit| operands[usize::from(digit - b'0')]).collect(),
            None => operands.to_vec(),
        };
        fits(b, &intrinsic, &arguments, results).then_some((intrinsic, arguments))
    });
    // Two extensions may have one instruction, in different encodings.
    let first = candidates.next()?;
    let is_there = |candidate: &(Intrinsic, _)| own.contains(candidate.0.features);
    let (intrinsic, arguments) = if is_there(&first) { first } else { candidates.find(is_there).unwrap_or(first) };
    Some(build(b, &intrinsic, own, &arguments, results))
}

/// If `pattern` matches `name`, C's word for the lanes: those that the `*` stands for, or else the result's.
fn lanes_named(pattern: &str, name: &str, result: Option<&Type>) -> Option<&'static str> {
    if let Some(start) = pattern.strip_suffix('*') {
        let letters = name.strip_prefix(start)?;
        return LANES.iter().find(|row| row.0 == letters).map(|row| row.1);
    }
    let lane = result.filter(|ty| ty.is_vector()).map_or(luffer_ir::I8, |ty| ty.lane());
    (pattern == name).then(|| LANES[lane.bytes().ilog2() as usize + 2 * usize::from(lane.is_float())].1)
}

/// Whether the types agree. LLVM has a second result where C has a last argument to store it through.
fn fits(b: &Builder, intrinsic: &Intrinsic, arguments: &[Value], results: &[Type]) -> bool {
    let suits = |operand: Operand, ty: Type| match operand {
        Operand::Mask(bits) if ty.is_vector() => ty.lanes().max(8) == bits.bits(),
        Operand::Immediate(_) => ty.is_int(),
        Operand::Pointer => ty == PTR,
        _ => ![PTR, BOOL].contains(&ty) && ty.bits() == operand.ty().bits(),
    };
    let (given, rest) = intrinsic.parameters.split_at(arguments.len().min(intrinsic.parameters.len()));
    let results_fit = match (intrinsic.result, rest, results) {
        (None, [], []) => true,
        (Some(result), [], &[ty]) => suits(result, ty),
        (Some(result), [Operand::Pointer], &[first, second]) => {
            first.is_int() && second.is_int() && suits(result, if stores_first(intrinsic) { second } else { first })
        }
        _ => false,
    };
    results_fit
        && given.len() == arguments.len()
        && given.iter().zip(arguments).all(|(&parameter, &argument)| suits(parameter, b.type_of(argument)))
}

fn stores_first(intrinsic: &Intrinsic) -> bool {
    intrinsic.name.ends_with("_step")
}

fn build(
    b: &Builder,
    intrinsic: &Intrinsic,
    available: Features,
    operands: &[Value],
    results: &[Type],
) -> Result<Vec<Value>, String> {
    let as_in_c = |(&operand, &parameter): (&Value, &Operand)| match parameter {
        Operand::Mask(bits) if b.type_of(operand).is_vector() => b.convert_unsigned(b.lane_bits(operand), bits),
        _ => operand,
    };
    let mut arguments: Vec<Value> = operands.iter().zip(&intrinsic.parameters).map(as_in_c).collect();
    let slot = (results.len() == 2).then(|| b.slot(luffer_ir::I64));
    arguments.extend(slot);
    let Some(value) = intrinsic.emit(b, available, &arguments)? else { return Ok(Vec::new()) };
    Ok(match (slot, results[0]) {
        (Some(slot), ty) if stores_first(intrinsic) => vec![b.load(ty, slot), value],
        (Some(slot), _) => vec![value, b.load(results[1], slot)],
        (None, ty) if ty.is_vector() && !b.type_of(value).is_vector() => vec![b.lane_mask(value, ty)],
        (None, ty) => vec![b.bitcast(value, ty)],
    })
}
