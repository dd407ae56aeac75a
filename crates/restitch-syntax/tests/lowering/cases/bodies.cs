namespace Shop;

class Bodies
{
    async void Chains(Node a, Func<int> f)
    {
        Use(a?.B.C(1)?[2]!.D, (a?.B).C, a?.Find<int>(), a?[0](1));
        Changed?.Invoke(this);
        a?.B = f() + Get()(1);
        a?.B.C ??= a!.B ?? throw new Failure();
        Use(!a?.Ok ?? true, await a?.Run(), (int)a?.Size, a?.Size > 0, a?.B is null);
        Use(Ok() && a?[0] is null, !a?[0].B, a ?[0], Ok() ? [0] : a, new int?[2], (a)[0]);
        Use(int.Parse("1"), List<int>.Empty, global::System.Console.Out, base.Size, nameof(a.B));
        Use(name: a, ref f, in a, out var x, out int y, out _, out var _, out a);
    }

    void Values(int a, object o)
    {
        Use(new Shop(a) { Size = a, Inner = { a = 1 }, [2] = o }, new List<int> { a, { 1, 2 } }, new());
        Use(new { a, Name = o }, new int[a, 2][], new[] { a }, stackalloc int[3], [1, .. o], []);
        Use($"{a,3:x} and {(o is null ? "}" : $@"{o}")}", $$"""{ {{a}} }""", @"\", "x"u8, 'c', 1.5m);
        Use(typeof(List<>), sizeof(int), default(int), checked(a + 1), o as string, o with { a = a }, o[1..^a]);
        var (first, (_, last)) = (a, o);
        (int left, _, a) = o;
        _ = first + last + left;
        Use(x => x, async (x, y) => { }, (int x, out int y) => a, (ref x) => x, delegate (int z) { }, delegate { });
        Use(from x in x where x > a let y = x join z in o on x equals z into g orderby y select g into h select h, x);
        Use((a) - 1, (a.B.C) * a, (int)-a, sizeof(A) * 2, (A)(-a), (a) & 1, a < 1 || a > 2, (long)a * 2, -a switch { _ => 1 });
    }

    async void Statements(object o)
    {
        const int Most = 1;
        using var a = Open();
        await using Stream b = Open(), c = Open();
        using (var d = Open()) await using (d) { }
        for (int i = 0; i < Most; i++, i--) continue;
        foreach (var (k, v) in o) Use(k, v);
        await foreach (string s in o) { }
        try { } catch (Failure e) when (e.Soft) { throw; } catch { } finally { }
        lock (o) unsafe { fixed (byte* p = o) checked { *p = p->X; } }
        again: do ; while (Twice(1) > 0);
        switch (o) { case 1: case 2: goto case 3; case 3: goto again; default: goto default; }
        static int Twice(int n) => n * 2;
    }

    void Patterns(object o)
    {
        Use(o is string, o is not null, o is Shape.Box, o is int[] all, o is var any, o is { });
        Use(o is > 1 and (< 5 or 7), o is Box(1, var w) { Size.Width: > 0, Name: string n } box, o is [1, .., var z] list);
        Use(o is null || Ok(), o is not null && Ok(), o is > 1 && Ok(), o is A.B | Ok(), o is 1 ? 2 : 3, o is string == Ok());
        Use(o is A ? 1 : 2, o as string ?? "", o is A or B && Ok(), o is null == Ok(), o is Box(1, 2));
        Use(o is not A.B.C && Ok(), o is A.B or A.C ? 1 : 2, o is not A.B box, o is > A.B.C and < A.D && Ok(async, async.X));
        Use(o switch { null => 1, string s when s.Ok => 2, (1, _) => 3, var (p, (q, _)) => p, (var r, int t) => r + t, A.Box(var u) => u, nameof(o) => 4, _ => throw o });
    }
}
