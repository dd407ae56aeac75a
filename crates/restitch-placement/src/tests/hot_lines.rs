use std::io::Cursor;

use restitch_engine::Engine;
use restitch_reports::Profile;

use super::engine;
use crate::{LineError, Placed, UserCode, hot_line, hot_spots};

const CSHARP: &str = "using System.Collections.Generic; using System.Linq;
namespace Shop;
class Cart {
    List<string> names; Dictionary<string, int> prices;
    string Join() {
        var all = \"\";
        foreach (var name in names)
            all += name; // slow
        return all;
    }
    int Total() {
        var sorted = names
            .Where(name => name.StartsWith(\"a\"))
            .OrderBy(name => name);
        var total = 0;
        foreach (var name in sorted)
            total += prices[name];
        return total;
    }
    int Count(string[] wanted) {
        if (names.Contains(\"\")) return 0;
        return wanted.Count(name =>
            names.Contains(name));
    }
    void Fill() { while (!Has(\"a\")) { } }
    bool Has(string name) => names.Contains(name);
}";

const JAVA: &str = "package shop;
class Cart {
    /* A note. */ String all = \"\";
    void join(java.util.List<String> names) {
        Runnable task = new Runnable() {
            public void run() {
                for (String name : names) {
                    all = all + name;
                }
            }
        };
        names.indexOf(all);
        names.indexOf(null);
    }
}";

fn placed(engine: &Engine, folded: &str) -> Placed {
    let user = UserCode::new(engine);
    let profile = Profile::read(Cursor::new(folded), &|_| Vec::new()).unwrap();
    hot_spots(engine, &user, &profile.calls(&|frame| user.contains(frame)).unwrap(), 0.05).placed
}

fn lines(engine: &Engine, folded: &str) -> Vec<u32> {
    placed(engine, folded).findings.iter().map(|finding| finding.location.line).collect()
}

#[test]
fn csharp_lines_without_a_pdb() {
    let engine = engine("Cart.cs", CSHARP);
    for (caller, callee, line) in [
        ("Cart.Join()", "System.String.Concat(class System.String)", 8),
        (
            "Cart.Total()",
            "System.Collections.Generic.Dictionary`2[System.__Canon,System.Int32].get_Item(!0)",
            17,
        ),
        (
            "Cart.Total()",
            "System.Collections.Generic.Dictionary`2[System.__Canon,System.Int32].FindValue(!0)",
            17,
        ),
        ("Cart.Total()", "System.Linq.Enumerable+OrderedIterator`2[System.__Canon].MoveNext()", 14),
        (
            "Cart.Total()",
            "System.Linq.Enumerable+ListWhereIterator`1[System.__Canon].MoveNext()",
            13,
        ),
        ("Cart.Count(class System.String[])", "System.Collections.Generic.List`1.Contains(!0)", 21),
        (
            "Cart+<>c__DisplayClass3_0.<Count>b__0(class System.String)",
            "System.Array.IndexOf(!!0[],!!0)",
            23,
        ),
        ("Cart.Fill()", "System.Collections.Generic.List`1.Contains(!0)", 26),
    ] {
        assert_eq!(
            lines(&engine, &format!("App!Shop.{caller};Lib!{callee} 1")),
            [line],
            "{callee}"
        );
    }
}

#[test]
fn a_recorded_line_gives_way_to_a_lazy_query_alone() {
    let engine = engine("Cart.cs", CSHARP);
    assert_eq!(
        lines(&engine, "Shop.Cart.Total:16;System.Collections.Generic.ArraySortHelper`1.Sort 1"),
        [14]
    );
    assert_eq!(lines(&engine, "Shop.Cart.Count:22;System.SpanHelpers.SequenceEqual 1"), [22]);
    assert_eq!(lines(&engine, "Shop.Cart.Join:7;System.Buffer.MemmoveInternal 1"), [7]);
}

#[test]
fn java_lines_with_and_without_numbers() {
    let engine = engine("Cart.java", JAVA);
    assert_eq!(lines(&engine, "shop/Cart$1.run;java/lang/StringConcatHelper.simpleConcat 1"), [8]);
    assert_eq!(lines(&engine, "shop/Cart.join:13;java/util/ArrayList.indexOf 1"), [13]);
    let unsure = &placed(&engine, "shop/Cart.join;java/util/ArrayList.indexOf 1").findings[0];
    assert!(unsure.message.ends_with("(the profile does not tell the exact line)"));
}

#[test]
fn the_names_of_one_call_add_up_before_the_threshold() {
    let engine = engine("Cart.cs", CSHARP);
    let folded = "Shop.Cart.Has;System.Collections.Generic.List`1.Contains 3\n\
        Shop.Cart.Has;System.SpanHelpers.SequenceEqual 4\nShop.Cart.Join;System.String.Concat 4\nShop.Cart.Fill 89";
    let [finding] = &placed(&engine, folded).findings[..] else { panic!() };
    assert_eq!(finding.message, "`List.Contains` takes 7.0% of the profile's samples");
    assert_eq!(finding.scope, "Cart.Has");
}

#[test]
fn a_hot_method_that_the_sources_lack_is_named() {
    let placed = placed(&engine("Cart.java", JAVA), "shop/Cart.gone;java/util/ArrayList.indexOf 1");
    assert_eq!((placed.findings.len(), &*placed.unplaced[0].file), (0, "shop.Cart.gone"));
}

#[test]
fn a_named_line_is_its_code_alone() {
    let code = |path, text, line| {
        let engine = engine(path, text);
        let range = hot_line(&engine, path, line)?.location.range;
        Ok(engine.source(path).unwrap().slice(range).to_owned())
    };
    assert_eq!(code("Cart.cs", CSHARP, 8), Ok("all += name;".to_owned()));
    assert_eq!(code("Cart.java", JAVA, 3), Ok("String all = \"\";".to_owned()));
    assert_eq!(code("A.java", "class A {\n  /* a\n b */\n}", 3), Err(LineError::NoCode));
    assert_eq!(code("Cart.java", JAVA, 99), Err(LineError::PastEnd));
}
