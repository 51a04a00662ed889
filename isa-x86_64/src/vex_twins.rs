//! The instructions that an assembler encodes for AVX-512 unless it is told otherwise.

use iced_x86::Mnemonic;

/// These got their VEX forms from a later extension, so they must be asked for with `{vex}`.
pub fn had_evex_first(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(mnemonic, Vpdpbusd | Vpdpbusds | Vpdpwssd | Vpdpwssds | Vpmadd52luq | Vpmadd52huq | Vcvtneps2bf16)
}
