use super::*;
use crate::rows::Origin;

type Row = (Vec<u8>, Origin, Vec<u8>);

/// Batches in the order of arrival, which is not that of their origins.
fn random_batches(rng: &mut fastrand::Rng, batches: u32, distinct_keys: u32) -> Vec<Vec<Row>> {
    let shared_start = vec![b'k'; rng.usize(..24)];
    let mut all = Vec::new();
    for split in 0..batches {
        let row = |index: u64| {
            let key = [&shared_start[..], &rng.u32(..distinct_keys).to_be_bytes()].concat();
            let length = if rng.u16(..2000) == 0 { 3 * BLOCK_BYTES } else { rng.usize(..200) };
            // Pairs share an origin, as when a transformer doubles rows.
            (key, Origin { split, ordinal: index / 2 }, vec![rng.u8(..); length])
        };
        all.push((0..u64::from(split * 37 % 400)).map(row).collect());
    }
    rng.shuffle(&mut all);
    all
}

fn sort_into_ranges(batches: &[Vec<Row>], memory: usize, wanted: usize, metrics: &Metrics) -> Vec<Vec<Row>> {
    let folder = tempfile::tempdir().unwrap();
    let (sorter, cancel) = (Sorter::new(memory, folder.path(), metrics), CancelToken::default());
    let add = |(): &mut (), index: usize| {
        let mut records = Records::default();
        batches[index].iter().for_each(|(key, origin, payload)| records.push(key, *origin, payload));
        sorter.add(records)
    };
    cancel.distribute(3, batches.len(), add).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "a spill file has no name");

    let drain = |mut range: Merge<'_>| {
        let records = range.take(usize::MAX, usize::MAX).unwrap().unwrap_or_default();
        assert!(range.next().unwrap().is_none());
        records.iter().map(|record| (record.key().to_vec(), record.origin(), record.payload().to_vec())).collect()
    };
    let mut sorted = sorter.finish();
    sorted.fit_ranges_into(memory, wanted, &cancel).unwrap();
    sorted.ranges(&[], None, wanted).into_iter().map(drain).collect()
}

#[test]
fn ranges_are_a_stable_sort_that_never_parts_equal_keys() {
    let metrics = Metrics::default();
    for seed in 0..60 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (count, distinct_keys) = (rng.u32(..40), 1 << rng.u32(..20));
        let batches = random_batches(rng, count, distinct_keys);
        let wanted = rng.usize(1..20);
        let ranges = sort_into_ranges(&batches, 1 << rng.u32(14..23), wanted, &metrics);

        let mut expected = batches.concat();
        expected.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        assert!(ranges.concat() == expected, "seed {seed}");
        assert!(ranges.len() <= wanted, "seed {seed}");
        let filled: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).collect();
        assert!(filled.windows(2).all(|pair| pair[0].last().unwrap().0 < pair[1][0].0), "seed {seed}");
    }
    assert!(metrics.bytes_spilled.get() > 0);
}

#[test]
fn ranges_are_balanced() {
    let batches = random_batches(&mut fastrand::Rng::with_seed(7), 500, u32::MAX);
    let ranges = sort_into_ranges(&batches, 8 << 20, 8, &Metrics::default());
    let fair = batches.concat().len() / 8;
    let sizes: Vec<_> = ranges.iter().map(Vec::len).collect();
    assert!(sizes.len() == 8 && sizes.iter().all(|size| size.abs_diff(fair) < fair / 10), "{sizes:?}");
}
