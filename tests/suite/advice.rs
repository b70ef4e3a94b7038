//! What an error in a model file advises must work. Each test makes a mistake, and then follows the advice.

use carom::{ModelFile, Result};

use crate::support::assert_close;

/// `x` is `t`, and `z` integrates `rate` up to `t = 4`, unless `rest` stops the run or changes `z`.
fn final_z(rate: &str, rest: &str) -> Result<f64> {
    let file = ModelFile::parse(&format!(
        "params = {{ k = 2 }}\nstate = {{ x = 0, v = 1, z = 0 }}\ndefine = {{ late = 't > 3', f = '2*x' }}\n\
         rates = {{ x = 'v', v = 0, z = '{rate}' }}\nrun.until = 4\n{rest}"
    ))?;
    let mut integrator = file.compile()?;
    integrator.run(file.until()?).map(|_| integrator["z"])
}

/// The first line of the error, without the text that it quotes below.
#[track_caller]
fn complaint(result: Result<f64>) -> String {
    result.unwrap_err().to_string().lines().next().unwrap().to_owned()
}

#[test]
fn advice_on_an_expression_works() {
    for (mistake, advice, mended, z) in [
        ("x > 3", "`if(condition, 1, 0)`", "if(x > 3, 1, 0)", 1.0),
        ("if(late == 1, 1, 0)", "`if(condition, 1, 0)`", "if(if(late, 1, 0) == 1, 1, 0)", 1.0),
        ("if(1 < x < 2, 1, 0)", "`a < b and b < c`", "if(1 < x and x < 2, 1, 0)", 1.0),
        ("if(x => 3, 1, 0)", "`>=`", "if(x >= 3, 1, 0)", 1.0),
        ("if(k ~= 3, 1, 0)", "`!=`", "if(k != 3, 1, 0)", 4.0),
        ("z = x", "only its right side", "x", 8.0),
        ("x(t)", "its name alone", "x", 8.0),
        ("f(x)", "takes no arguments", "f", 16.0),
        ("k(t - 1)", "write `*`", "k*(t - 1)", 8.0),
        ("t(k - 1)", "write `*`", "t*(k - 1)", 8.0),
        ("2 x", "write `*`", "2*x", 16.0),
        ("1 000", "without spaces", "1000", 4000.0),
        ("2 kg", "no units", "2", 8.0),
        ("50%", "`x/100`", "50/100", 2.0),
        ("1 if late else 0", "`if(condition, a, b)`", "if(late, 1, 0)", 1.0),
    ] {
        let complaint = complaint(final_z(mistake, ""));
        assert!(complaint.contains(advice), "{mistake}: {complaint}");
        assert_close(final_z(mended, "").unwrap(), z, 1e-12);
    }
}

#[test]
fn a_delay_is_not_taken_for_a_product() {
    for rate in ["-x(t - 1)", "f( t-k )"] {
        let complaint = complaint(final_z(rate, ""));
        assert!(complaint.contains("delay") && !complaint.contains('*'), "{complaint}");
    }
}

#[test]
fn a_condition_in_place_of_a_signed_function_is_mended_by_a_difference() {
    let event = |zero: &str| format!("event = [{{ name = 'e', zero = '{zero}', direction = 'rising', stop = true }}]");
    let surface = |gap: &str| format!("surface = [{{ name = 's', gap = '{gap}', position = 'x', velocity = 'v' }}]");
    for mistake in [event("x > 2"), event("x = 2"), event("late"), surface("x <= 2")] {
        let complaint = complaint(final_z("1", &mistake));
        assert!(complaint.contains("`x - 2`") && !complaint.contains("if("), "{complaint}");
    }
    assert_close(final_z("1", &event("x - 2")).unwrap(), 2.0, 1e-12);
    assert_close(final_z("x", &surface("2 - x")).unwrap(), 4.0, 1e-12);
}

#[test]
fn advice_on_a_value_without_quotes_works() {
    let timer = |at: &str| format!("[[event]]\nname = 'e'\nat = {at}\nset.z = 'z + t'");
    for (mistake, advice, mended, z) in [
        ("k + 1", "need quotes", "\"k + 1\"", 3.0),
        ("1, 2", "needs brackets", "[1, 2]", 3.0),
        ("1;", "nothing follows", "1", 1.0),
        ("1 // once", "`#`", "1 # once", 1.0),
        ("2 s", "without a unit", "2", 2.0),
    ] {
        let complaint = complaint(final_z("0", &timer(mistake)));
        assert!(complaint.contains(advice), "{mistake}: {complaint}");
        assert_eq!(final_z("0", &timer(mended)).unwrap(), z);
    }
}

#[test]
fn the_formula_given_for_a_missing_function_has_its_value() {
    for (function, x, value) in [
        ("ln", 2.0, 2f64.ln()),
        ("exp2", 3.0, 8.0),
        ("trunc", -1.7, -1.0),
        ("erfc", 0.5, libm::erfc(0.5)),
        ("sinc", 0.0, 1.0),
        ("sec", 1f64.atan(), 2f64.sqrt()),
        ("csc", 1f64.atan(), 2f64.sqrt()),
        ("cot", 2f64.atan(), 0.5),
        ("acot", 0.5, 2f64.atan()),
        ("sech", 2f64.ln(), 0.8),
        ("csch", 2f64.ln(), 4.0 / 3.0),
        ("coth", 2f64.ln(), 5.0 / 3.0),
        ("sind", 30.0, 0.5),
        ("cosd", 60.0, 0.5),
        ("tand", 45.0, 1.0),
    ] {
        let complaint = complaint(final_z(&format!("{function}(x)"), ""));
        let formula = complaint.split("write `").nth(1).unwrap().trim_end_matches('`');
        let file = ModelFile::parse(&format!("params.x = {x:?}\nstate.y = '{formula}'\nrates.y = 0")).unwrap();
        assert_close(file.get("y").unwrap(), value, 1e-14);
    }
}
