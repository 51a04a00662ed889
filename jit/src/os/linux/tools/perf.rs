//! perf's jitdump: a file with each function's name, bytes, lines and unwind rules, and the time when it appeared.
//!
//! `perf record -k mono` notices the file because it is mapped executable, and `perf inject --jit` reads it.

use crate::Platform;
use crate::lock::Lock;
use luffer_codegen::{CompiledFunction, CompiledModule};
use luffer_ir::{HandleMap, Module, Symbol};
use luffer_object_emit::unwind::profiler;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAGIC: u32 = 0x4a69_5444;
const HEADER_SIZE: u32 = 40;
const CODE_LOAD: u32 = 0;
const DEBUG_INFO: u32 = 2;
const UNWINDING_INFO: u32 = 4;

struct Dump {
    path: PathBuf,
    file: File,
    /// How many functions it has.
    count: u64,
}

/// perf takes one file for each process, so engines share them.
static DUMPS: Lock<Vec<Dump>> = Lock::new(Vec::new());

pub(super) fn record(
    directory: &Path,
    platform: &Platform,
    module: &Module,
    compiled: &CompiledModule,
    addresses: &HandleMap<Symbol, Option<u64>>,
) -> io::Result<()> {
    let path = directory.canonicalize()?.join(format!("jit-{}.dump", std::process::id()));
    let mut dumps = DUMPS.lock();
    let index = dumps.iter().position(|dump| dump.path == path).unwrap_or(dumps.len());
    if index == dumps.len() {
        dumps.push(Dump { file: create(&path, platform.object_format.machine())?, path, count: 0 });
    }
    let (dump, mut bytes) = (&mut dumps[index], Vec::new());
    for function in &compiled.functions {
        let Some(address) = addresses[function.symbol] else { continue };
        write_lines(&mut bytes, module, function, address);
        write_unwinding(&mut bytes, platform, function);
        write_code(&mut bytes, module.symbol(function.symbol).name(), address, function.code_length, dump.count);
        dump.count += 1;
    }
    dump.file.write_all(&bytes)
}

fn create(path: &Path, machine: u16) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    let (mut file, mut header) = (options.open(path)?, Vec::new());
    let fields = [MAGIC, 1, HEADER_SIZE, machine.into(), 0, std::process::id()];
    header
        .extend(fields.into_iter().flat_map(u32::to_le_bytes).chain([now(), 0].into_iter().flat_map(u64::to_le_bytes)));
    file.write_all(&header)?;
    let (protection, size) = (libc::PROT_READ | libc::PROT_EXEC, region::page::size());
    // SAFETY: the kernel picks the address, and nothing reads it. It stays, so that perf can attach later.
    match unsafe { libc::mmap(std::ptr::null_mut(), size, protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        _ => Ok(file),
    }
}

fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn write_record(bytes: &mut Vec<u8>, kind: u32, write_body: impl FnOnce(&mut Vec<u8>)) {
    let start = bytes.len();
    bytes.extend([kind, 0].into_iter().flat_map(u32::to_le_bytes).chain(now().to_le_bytes()));
    write_body(bytes);
    let size = (bytes.len() - start) as u32;
    bytes[start + 4..start + 8].copy_from_slice(&size.to_le_bytes());
}

fn write_string(bytes: &mut Vec<u8>, text: &str) {
    bytes.extend(text.bytes().filter(|&byte| byte != 0).chain([0]));
}

fn write_lines(bytes: &mut Vec<u8>, module: &Module, function: &CompiledFunction, address: u64) {
    let mut lines: Vec<_> = function.source_lines().filter_map(|(offset, place)| Some((offset, place?))).collect();
    // perf ends the last line where it starts, so one more marks the end of the code.
    let Some(&(_, last)) = lines.last() else { return };
    lines.push((function.code_length, last));
    write_record(bytes, DEBUG_INFO, |bytes| {
        bytes.extend([address, lines.len() as u64].into_iter().flat_map(u64::to_le_bytes));
        for (offset, (file, line, _)) in lines {
            bytes.extend((address + u64::from(offset)).to_le_bytes());
            bytes.extend([line, 0].into_iter().flat_map(u32::to_le_bytes));
            write_string(bytes, &module.files()[file]);
        }
    });
}

/// It is about the next function that is loaded.
fn write_unwinding(bytes: &mut Vec<u8>, platform: &Platform, function: &CompiledFunction) {
    let table = profiler::table_after_code(platform.instruction_set, function.code_length, &function.frame);
    write_record(bytes, UNWINDING_INFO, |bytes| {
        // perf reads the table only from where it takes it to be mapped. The loader has left that room empty.
        let mapped = profiler::room_after_code(function.code_length, &table);
        bytes.extend(
            [table.len(), profiler::HEADER_SIZE, mapped].into_iter().flat_map(|size| (size as u64).to_le_bytes()),
        );
        bytes.extend(&table);
        bytes.extend(std::iter::repeat_n(0, table.len().next_multiple_of(8) - table.len()));
    });
}

fn write_code(bytes: &mut Vec<u8>, name: &str, address: u64, length: u32, index: u64) {
    // SAFETY: the function has been linked at that address, and `gettid` cannot fail.
    let (code, thread) = unsafe { (std::slice::from_raw_parts(address as *const u8, length as usize), libc::gettid()) };
    write_record(bytes, CODE_LOAD, |bytes| {
        bytes.extend([std::process::id(), thread as u32].into_iter().flat_map(u32::to_le_bytes));
        bytes.extend([address, address, length.into(), index].into_iter().flat_map(u64::to_le_bytes));
        write_string(bytes, name);
        bytes.extend_from_slice(code);
    });
}
