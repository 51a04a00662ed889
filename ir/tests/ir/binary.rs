//! The binary form.

use crate::text::{NEWEST, VERSION_1_MIGRATED};
use luffer_ir::{from_binary, parse, to_binary};

fn written() -> Vec<u8> {
    to_binary(&parse("stored.lir", NEWEST).unwrap())
}

#[test]
fn text_survives_the_binary_form() {
    assert_eq!(from_binary("a.lirb", &written()).unwrap().to_string(), NEWEST);
}

#[test]
fn a_stored_file_opens_whole() {
    assert_eq!(from_binary("a.lirb", include_bytes!("stored/version-1.lirb")).unwrap().to_string(), VERSION_1_MIGRATED);
    assert_eq!(from_binary("a.lirb", include_bytes!("stored/version-2.lirb")).unwrap().to_string(), NEWEST);
}

#[test]
fn a_newer_file_is_refused() {
    let mut bytes = written();
    bytes[8] += 1;
    let error = from_binary("a.lirb", &bytes).unwrap_err().to_string();
    assert_eq!(error, "a.lirb: error: at byte 16: the file has version 3, and this release reads up to 2");
}

#[test]
fn every_truncation_and_every_changed_byte_is_refused() {
    let bytes = written();
    for position in 0..bytes.len() {
        assert!(from_binary("a.lirb", &bytes[..position]).is_err());
        let mut changed = bytes.clone();
        changed[position] ^= 0x10;
        assert!(from_binary("a.lirb", &changed).is_err());
    }
}

#[test]
fn damage_under_a_right_checksum_is_an_error_or_a_valid_module() {
    let (bytes, mut refused) = (written(), 0);
    for (position, byte) in
        (16..bytes.len()).flat_map(|position| [(position, 0), (position, 2), (position, 0x7f), (position, 0xff)])
    {
        let mut changed = bytes.clone();
        changed[position] = byte;
        let checksum = crc32fast::hash(&changed[16..]);
        changed[12..16].copy_from_slice(&checksum.to_le_bytes());
        match from_binary("a.lirb", &changed) {
            Ok(module) => assert_eq!(parse("a.lir", module.to_string()).unwrap().to_string(), module.to_string()),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > bytes.len());
}
