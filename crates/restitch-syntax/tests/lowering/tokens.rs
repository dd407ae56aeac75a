use restitch_core::Language;
use restitch_syntax::tokens;

/// Each token after the first letter of its kind.
fn show(language: Language, text: &str) -> String {
    let shown = tokens(language, text).into_iter().map(|token| {
        format!("{:.1}:{}", format!("{:?}", token.kind), &text[token.range.as_usize()])
    });
    shown.collect::<Vec<_>>().join(" ")
}

#[test]
fn java_fragments() {
    assert_eq!(
        show(Language::Java, "final A<B<é>> in=x->1.5e-3f+0x1E+'\\''; /*c*/ null \"open\n#"),
        "K:final I:A P:< I:B P:< I:é P:> P:> I:in P:= I:x P:-> L:1.5e-3f P:+ L:0x1E P:+ L:'\\'' \
         P:; C:/*c*/ L:null L:\"open P:#"
    );
}

#[test]
fn csharp_fragments() {
    assert_eq!(
        show(
            Language::CSharp,
            "#if A\nfinal in @if?.b??=c?.5:1..2 $\"{{{d:x}\\\"{e[0]}\" @\"\\\"u8"
        ),
        "D:#if A I:final K:in I:@if P:?. I:b P:??= I:c P:? L:.5 P:: L:1 P:.. L:2 L:$\"{{{ I:d \
         L::x}\\\"{ I:e P:[ L:0 P:] L:}\" L:@\"\\\"u8"
    );
}
