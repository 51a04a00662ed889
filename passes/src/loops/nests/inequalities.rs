//! Whether some linear inequalities may have a solution in integers, by Fourier and Motzkin's elimination.

use super::polynomial::gcd;

/// The columns of a row: the constant, and then the unknowns.
pub(super) const COLUMNS: usize = 20;
/// Past this many rows, or with a number above this, the search gives up.
const MOST_ROWS: usize = 120;
const LARGEST: i64 = 1 << 30;

/// The coefficients of a sum that is not negative.
pub(super) type Row = [i64; COLUMNS];

/// False only if there is no solution.
pub(super) fn may_be_solvable(given: &[Row]) -> bool {
    let mut rows = Vec::with_capacity(2 * given.len());
    if !given.iter().all(|&row| add(&mut rows, row)) {
        return false;
    }
    let mut bounding = Vec::new();
    while let Some(column) = cheapest_column(&rows).filter(|_| rows.len() <= MOST_ROWS) {
        bounding.clear();
        bounding.extend(rows.iter().copied().filter(|row: &Row| row[column] != 0));
        rows.retain(|row| row[column] == 0);
        for below in bounding.iter().filter(|row| row[column] > 0) {
            for above in bounding.iter().filter(|row| row[column] < 0) {
                let sum = std::array::from_fn(|index| below[index] * -above[column] + above[index] * below[column]);
                if !add(&mut rows, sum) {
                    return false;
                }
            }
        }
    }
    true
}

/// The unknown whose elimination makes the fewest rows.
fn cheapest_column(rows: &[Row]) -> Option<usize> {
    let mut counts = [[0; 2]; COLUMNS];
    for row in rows {
        for (count, &coefficient) in counts.iter_mut().zip(row) {
            *count = [count[0] + u32::from(coefficient > 0), count[1] + u32::from(coefficient < 0)];
        }
    }
    (1..COLUMNS).filter(|&column| counts[column] != [0, 0]).min_by_key(|&column| counts[column][0] * counts[column][1])
}

/// Adds a row in its lowest terms, which is where integers differ from reals. False if it cannot hold.
fn add(rows: &mut Vec<Row>, mut row: Row) -> bool {
    let mut divisor = 0;
    for &coefficient in row[1..].iter().filter(|&&coefficient| coefficient != 0) {
        divisor =
            if divisor == 1 || coefficient.abs() == 1 { 1 } else { gcd(divisor.into(), coefficient.into()) as i64 };
    }
    match divisor {
        0 => return row[0] >= 0,
        1 => {}
        _ => row = row.map(|coefficient| coefficient.div_euclid(divisor)),
    }
    match rows.iter_mut().find(|known| known[1..] == row[1..]) {
        // To leave a row out only admits more solutions.
        _ if row.iter().any(|coefficient| coefficient.abs() > LARGEST) => {}
        Some(known) => known[0] = known[0].min(row[0]),
        None => rows.push(row),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No system with a solution is called unsolvable, and most without one are.
    #[test]
    fn agrees_with_a_search() {
        let mut seed = 1u32;
        let mut number = |most: i64| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            i64::from(seed >> 16) % (2 * most + 1) - most
        };
        let (mut unsolvable, mut refuted) = (0, 0);
        for _ in 0..2000 {
            let mut rows = vec![[0; COLUMNS]; 10];
            for (index, row) in rows.iter_mut().enumerate() {
                match index {
                    0..6 => (row[0], row[1 + index / 2]) = (3, 1 - 2 * (index as i64 % 2)),
                    _ => row[..4].copy_from_slice(&[number(6), number(3), number(3), number(3)]),
                }
            }
            let holds = |point: [i64; 3]| {
                rows.iter().all(|row| row[0] + row[1] * point[0] + row[2] * point[1] + row[3] * point[2] >= 0)
            };
            let is_solvable = (0..343).any(|code| holds([code % 7 - 3, code / 7 % 7 - 3, code / 49 - 3]));
            assert!(may_be_solvable(&rows) || !is_solvable, "{rows:?}");
            unsolvable += u32::from(!is_solvable);
            refuted += u32::from(!may_be_solvable(&rows));
        }
        assert!(unsolvable > 200 && 10 * refuted > 9 * unsolvable, "{refuted} of {unsolvable}");
    }
}
