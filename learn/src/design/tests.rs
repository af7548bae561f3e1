use rand::RngExt;

use super::*;
use crate::folds::class_sizes;

fn design(labels: impl IntoIterator<Item = u32>, scheme: Scheme) -> Design {
    let rows = (0..).zip(labels).map(|(group, label)| Row { label, group, is_seen: false }).collect();
    Design { rows, scheme, validation_rows: 0 }
}

fn split(fold: usize, seed: Seed) -> Split {
    Split { seed, repeat: 0, fold, train_rows: None, inner: None }
}

fn is_within(part: &[usize], whole: &[usize]) -> bool {
    part.iter().all(|row| whole.contains(row))
}

#[test]
fn folds_are_stratified_and_test_every_row_once() -> Result<()> {
    for seed in (0..50).map(Seed) {
        let mut rng = seed.rng();
        let labels: Vec<u32> = (0..rng.random_range(16..200)).map(|_| rng.random_range(0..7)).collect();
        let (folds, mut tested) = (rng.random_range(2..=16), Vec::new());
        let design = design(labels.clone(), Scheme::Folds(folds));
        for fold in 0..folds {
            let Partition { kept, held_out } = design.partition(split(fold, seed))?;
            assert_eq!(kept.len() + held_out.len(), labels.len());
            assert!(held_out.iter().all(|row| !kept.contains(row)));
            assert!([labels.len() / folds, labels.len().div_ceil(folds)].contains(&held_out.len()));
            for (class, size) in (0..).zip(class_sizes(&labels)) {
                let here = held_out.iter().filter(|&&row| labels[row] == class).count();
                assert!([size / folds, size.div_ceil(folds)].contains(&here));
            }
            tested.extend(held_out);
        }
        tested.sort_unstable();
        assert!(tested.into_iter().eq(0..labels.len()));
    }
    Ok(())
}

#[test]
fn no_group_is_on_both_sides_and_inner_folds_never_meet_a_test_row() -> Result<()> {
    for seed in (0..30).map(Seed) {
        let mut rng = seed.rng();
        let mut design = design((0..120).map(|row| row % 3), Scheme::Folds(4));
        design.rows.iter_mut().for_each(|row| row.group = rng.random_range(0..9));
        design.rows[0].is_seen = true;
        let groups = |rows: &[usize]| rows.iter().map(|&row| design.rows[row].group).collect::<HashSet<_>>();
        let mut tested = 0;
        for fold in 0..4 {
            let outer = design.partition(split(fold, seed))?;
            let inner = Some(Inner::Fold { fold: fold % 3, folds: 3 });
            let inner = design.partition(Split { inner, ..split(fold, seed) })?;
            assert!(is_within(&inner.kept, &outer.kept) && is_within(&inner.held_out, &outer.kept));
            tested += outer.held_out.len();
            for Partition { kept, held_out } in [outer, inner] {
                assert!(groups(&kept).is_disjoint(&groups(&held_out)) && kept.contains(&0));
            }
        }
        assert_eq!(tested, design.rows.iter().filter(|row| row.group != design.rows[0].group).count());
    }
    Ok(())
}

#[test]
fn a_sweep_nests_its_training_rows_and_keeps_its_test_rows() -> Result<()> {
    let mut design = design((0..300).map(|row| u32::from(row % 3 == 0)), Scheme::Draw(90));
    (design.validation_rows, design.rows[299].is_seen) = (30, true);
    let sized = |rows, inner| design.partition(Split { train_rows: Some(rows), inner, ..split(0, Seed(1)) });
    let (small, large, validation) =
        (sized(15, None)?, sized(60, None)?, sized(15, Some(Inner::Validation))?);
    assert_eq!(class_sizes(&design.labels(&small.kept)), [10, 5]);
    assert!(small.kept.contains(&299) && is_within(&small.kept, &large.kept));
    assert_eq!((&small.held_out, &small.kept), (&large.held_out, &validation.kept));
    let mut all = [large.kept, validation.held_out, large.held_out].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..300));

    let again = design.partition(Split { repeat: 1, ..split(0, Seed(1)) })?;
    assert_ne!(again.held_out, small.held_out);
    assert!(matches!(sized(61, None), Err(Error::TooFewToDraw { wanted: 91, available: 90 })));
    Ok(())
}

#[test]
fn a_seen_row_leaves_even_a_given_test_part() -> Result<()> {
    let mut design = design([0, 1, 0, 1], Scheme::given(2, 4));
    design.rows[3].is_seen = true;
    assert_eq!(design.partition(split(0, Seed(1)))?, Partition { kept: vec![0, 1, 3], held_out: vec![2] });
    Ok(())
}
