//! What the gates make of a patch that lets a path go further, or moves a close.

use crate::verdicts::judge;

#[test]
fn a_finding_that_the_old_one_hid_is_not_the_fault_of_the_patch() {
    let java = "void greet(boolean known) {
        String first = null, last = null;
        if (known) { first = \"a\"; last = \"b\"; }
        send(first.trim());
        total++;
        send(last.trim());
    }";
    let csharp = java.replace("boolean", "bool").replace("String", "string");
    let csharp = csharp.replace("send", "Send").replace("trim", "Trim");
    for (path, member, call) in
        [("A.java", java, "first.trim()"), ("A.cs", &csharp, "first.Trim()")]
    {
        let guarded = format!("first == null ? \"\" : {call}");
        let spoiling = format!("first == null ? last = null : {call}");
        judge(
            path,
            member,
            &[
                (&[(call, &guarded)], "warn: uncovers another finding"),
                (&[(call, &spoiling)], "fail: new finding"),
            ],
        );
    }
}

#[test]
fn a_request_is_not_disposed_with_a_stream_that_was_lent() {
    let member = "void Put(System.Net.Http.HttpClient client, Stream body, string path) {
        var log = File.OpenRead(path); log.ReadByte();
        var request = new System.Net.Http.HttpRequestMessage();
        request.Content = new System.Net.Http.StreamContent(body); client.Send(request); }";
    let (log, request) = (("var log", "using var log"), ("var request", "using var request"));
    judge("A.cs", member, &[(&[log], "pass"), (&[log, request], "fail: closes `body`")]);
}

#[test]
fn a_close_before_a_throw_or_one_that_stays_is_not_late() {
    let member = "void save(File file, int size) throws IOException {
        Writer out = new FileWriter(file);
        if (size < 0) { out.close(); throw new IOException(\"bad \" + file); }
        if (size == 0) { out.close(); file.delete(); return; }
        out.write(size);
        out.close(); }";
    let scoped = [
        ("Writer out = new FileWriter(file);", "try (Writer out = new FileWriter(file)) {"),
        ("out.close(); throw", "throw"),
        ("out.close(); }", "} }"),
    ];
    let late = [scoped[0], scoped[1], scoped[2], ("out.close(); file", "file")];
    judge("A.java", member, &[(&scoped, "pass"), (&late, "fail: `file.delete()` now runs before")]);
}
