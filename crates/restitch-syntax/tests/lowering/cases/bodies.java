class Bodies {
    void expressions(int a, int[] b) {
        a = -a + b[a++] * --a >>> 2;
        a |= !(a < 1 || a >= 2 && a != 3) ? 'c' : (int) 1.5;
        a = (a) - 1;
        a = (a) + (int) -a * 2;
        use(String.class, int[].class, Bodies.this.field, Bodies.super.toString(), super.size);
        use(Bodies::new, this::use, a.b.C::of, List<String>::size, int[]::new, b::clone);
        use(new int[a][], new String[] {"x"}, new ArrayList<>(a), outer.new Inner(), List.<String>of());
        use(x -> x, (x, y) -> { return; }, (String x, var y) -> a);
        use("""
            text // "block"
            """, true, null);
    }

    int statements(List<String> items) {
        ;
        var count = 0;
        outer: for (int i = 0, j; i < 3; i++, count--) { if (i > 1) continue outer; else break; }
        for (count = 1; ; ) ;
        for (final String item : items) use(item);
        while (count > 0) do count--; while (false);
        try (var in = open(); this.out; final Reader reader = wrap(in)) { use(reader); }
        catch (IOException | RuntimeException e) { throw e; }
        catch (Error e) { use(in); }
        finally { assert count > 0 : "none"; }
        synchronized (this) { class Local {} }
        switch (count) { case 1: case 2: int shared = 1; break; case 3: default: shared = 2; }
        switch (level) { case LOW, HIGH -> use(); default -> { } };
        return switch (count) { case 1 -> 2; case 2 -> throw fail(); default -> { yield 3; } };
    }

    void patterns(Object o) {
        switch (o) {
            case null, default -> use();
            case final String s when s.isEmpty() -> use(s);
            case Shape.Circle(var r) -> use(r);
            case Pair<A, B>(Shape.Box(final int w, List<int[]> h), Shape.Circle(double r)) -> use(w, r);
            case Shape.Box box -> use(box);
        }
        if (o instanceof Shape.Circle(double r) && o instanceof final Shape shape) use(r, shape);
    }
}
