class Scopes {
    Object s, e, item;

    void blocks(List<Object> items) {
        { Object s = null; use(s); }
        for (Object item : of(item)) use(item);
        try { use(); } catch (Exception e) { use(e); }
        use(s -> s, s, e, item);
    }

    void captures(Object kept, Object hidden) {
        use(new Runnable() { public void run() { use(kept, hidden); } Object hidden; }, hidden);
        kept();
    }

    void branches(Object o) {
        if (o instanceof String s) use(s); else use(s);
        use(o instanceof String s && ok(s), o instanceof String s || ok(s), s);
        use(!(o instanceof String s) || ok(s), !(o instanceof String s) ? s : s);
        if (!(o instanceof String s)) use(s);
        use(s);
        if (!(o instanceof String s) || ok(s)) { use(s); return; }
        use(s);
    }

    void loops(Object o) {
        while (o instanceof String s) use(s);
        while (!(o instanceof String s)) { if (ok(s)) break; }
        use(s);
        while (!(o instanceof String s)) { for (;;) break; }
        use(s);
    }

    void cases(Object o) {
        switch (o) { case String s: use(s); break; default: use(s); }
        switch (o) { case Box b when b.value instanceof String s -> use(s); default -> use(s); }
    }
}
