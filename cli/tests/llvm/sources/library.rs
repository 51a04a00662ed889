//! A `no_std` library with enums, slices, traits, checked arithmetic and a panic handler.
#![no_std]

enum Token {
    Number(u128),
    Plus,
    Times,
}

trait Apply {
    fn apply(&self, a: u128, b: u128) -> Option<u128>;
}

impl Apply for Token {
    fn apply(&self, a: u128, b: u128) -> Option<u128> {
        if matches!(self, Token::Plus) { a.checked_add(b) } else { a.checked_mul(b) }
    }
}

fn token(byte: u8) -> Token {
    match byte {
        b'+' => Token::Plus,
        b'*' => Token::Times,
        digit => Token::Number(u128::from(digit.wrapping_sub(b'0')).pow(9)),
    }
}

/// Evaluates a formula in reverse Polish notation, modulo a prime, or gives -1.
#[unsafe(no_mangle)]
pub extern "C" fn evaluate(formula: &[u8; 9]) -> i64 {
    let (mut stack, mut depth) = ([0; 8], 0usize);
    for token in formula.iter().copied().filter(|&byte| byte != b' ').map(token) {
        if let Token::Number(number) = token {
            (stack[depth & 7], depth) = (number, depth.wrapping_add(1));
        } else {
            let operation: &dyn Apply = core::hint::black_box(&token);
            depth = depth.wrapping_sub(1);
            let Some(result) = operation.apply(stack[depth.wrapping_sub(1) & 7], stack[depth & 7]) else { return -1 };
            stack[depth.wrapping_sub(1) & 7] = result;
        }
    }
    (stack[0] % 1_000_000_007).rotate_left(1) as i64
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
