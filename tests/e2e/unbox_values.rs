//! unbox-values, on the programs under `unbox_values/`.

use anyhow::Result;
use ilweave_rewriter::{Pass, Reason};
use testkit::Sdk;

use crate::harness::{weave, with_checks};

#[test]
fn short_lived_values_go_and_the_traps_hold() -> Result<()> {
    for sdk in Sdk::under_test()? {
        let woven = weave(&with_checks(sdk, "unbox_values/Values.fs").build()?, &[])?;
        woven.assert_thrifty()?;
        let compared = woven.report.decisions.iter().filter(|it| it.reason == Reason::ComparesNumbers);
        assert!(compared.count() >= 5 * 8, "each of five relations is inlined for eight types");
    }
    Ok(())
}

#[test]
fn a_value_that_escapes_is_reported_with_the_line_where_it_does() -> Result<()> {
    let woven = weave(&with_checks(Sdk::newest()?, "unbox_values/Values.fs").build()?, &[])?;
    let [decision] = woven.decisions(Pass::UnboxValues, "Values::remember")[..] else { panic!("not one decision") };
    let line = |place: &ilweave_rewriter::Place| place.source.as_ref().map(|source| source.line);
    assert_eq!(decision.reason, Reason::ValueEscapes);
    assert_eq!(line(&decision.related[0]), line(&decision.place).map(|made| made + 1));
    Ok(())
}

#[test]
fn closures_that_are_chosen_passed_composed_or_wrapped_go_also_in_a_standalone_build() -> Result<()> {
    let project = || anyhow::Ok(with_checks(Sdk::newest()?, "unbox_values/Closures.fs"));
    weave(&project()?.build()?, &[])?.assert_thrifty()?;
    weave(&project()?.flag("--standalone").build()?, &[])?.assert_thrifty()
}
