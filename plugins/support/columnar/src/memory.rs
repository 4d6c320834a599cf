//! Sharing a reader's memory among columns.

use std::cmp::Reverse;

use rowferry_sdk::Context;

/// Leaves room in a 32-bit address space.
const MAX_BYTES: u64 = 2 << 30;

/// What the instance may hold.
pub fn limit(context: &Context) -> u64 {
    context.memory.min(MAX_BYTES)
}

pub fn total(sizes: &[u64]) -> u64 {
    sizes.iter().fold(0, |sum, &size| sum.saturating_add(size))
}

/// The most that each may have if they are to fit the budget together. Those that need less leave it to the others.
pub fn ceiling(needs: &[u64], mut budget: u64) -> u64 {
    let mut needs = needs.to_vec();
    needs.sort_unstable();
    for (served, &need) in needs.iter().enumerate() {
        let share = budget / (needs.len() - served) as u64;
        if need > share {
            return share;
        }
        budget -= need;
    }
    u64::MAX
}

/// What each is given. One that gets less than it needs has to read its bytes several times, however
/// little it lacks. So if it will do, the largest give up half and the others nothing.
pub fn shares(needs: &[u64], budget: u64) -> Vec<u64> {
    let (mut shares, mut excess) = (needs.to_vec(), total(needs).saturating_sub(budget));
    if excess > budget {
        let ceiling = ceiling(needs, budget);
        return needs.iter().map(|&need| need.min(ceiling)).collect();
    }
    let mut largest_first: Vec<_> = shares.iter_mut().collect();
    largest_first.sort_by_key(|share| Reverse(**share));
    for share in largest_first {
        if excess > 0 {
            excess = excess.saturating_sub(share.div_ceil(2));
            *share /= 2;
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn as_few_as_can_be_go_short() {
        assert_eq!(shares(&[10, 40, 20], 70), [10, 40, 20]);
        assert_eq!(shares(&[10, 40, 20], 60), [10, 20, 20]);
        assert_eq!(shares(&[4, 40, 20], 24), [4, 10, 10]);
    }

    #[test]
    fn shares_keep_to_the_budget() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let needs: Vec<_> = (0..random.usize(..20)).map(|_| random.u64(..) >> random.u32(44..64)).collect();
            let budget = random.u64(..=total(&needs) + 10);
            let shares = shares(&needs, budget);
            assert!(total(&shares) <= budget && shares.iter().zip(&needs).all(|(share, need)| share <= need));
        }
    }
}
