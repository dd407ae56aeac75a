package org.example.shop;

import java.util.*;
import java.util.Map.Entry;
import static java.lang.Math.*;
import static java.lang.Math.max;
import org.jspecify.annotations.Nullable;

/** A doc comment. */
@SuppressWarnings("unused") @org.example.ModelAttribute
public abstract sealed class Shop<K extends Comparable<K>, V> extends Base<K> implements A, b.B permits C {
    static final int LIMIT = 0xFFFFFFFF, SIZES[] = {010, 0b11, 1_000L};
    private volatile Map<? extends K, List<?>>[] tables;
    @Nullable String name;
    @Nullable String[] nullableElements;
    String @Nullable [] nullableArray;
    Map.@Nullable Entry<K, V> entry;
    static { load(); }
    { name = "x"; }

    Shop() { this(1); }
    Shop(int size) throws IOException, a.Failure { super(size); }
    public <T> @Nullable T find(final @Nullable K key, int grid[][], String @Nullable ... rest) { return null; }
    synchronized native void flush(Shop<K, V> this);

    interface Visitor extends A { int DEPTH = 1; void visit(); default void end() {} private void help() {} }
    @interface Marker { String value() default "x"; }
    enum Level implements A { LOW, HIGH(2) { int rank() { return 1; } }; Level() {} Level(int rank) {} }
    record Plain(@Nullable String a, int... b) {}
    record Compact(String a) { Compact { a = a.trim(); } String b() { return a; } }
    record Full(String a) { Full(String a) { this.a = a; } }
}
