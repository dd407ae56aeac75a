import java.util.*;
import java.util.concurrent.atomic.*;
import java.util.function.*;

class Core { }

class AnyObject extends Object {
    boolean equals(Object other) { return this == other; }
}

class ObjectHelpers extends Objects {
    static boolean equals(Object a, Object b) { return a == null ? b == null : b != null && a == b; }
    static boolean nonNull(Object value) { return value != null; }
    static boolean isNull(Object value) { return value == null; }
    static int hashCode(Object value) { return value == null ? 0 : value.hashCode(); }
    static Object toString(Object value, Object fallback) { return value == null ? fallback : Core.text(value); }
    static Object requireNonNullElse(Object value, Object fallback) { return value == null ? fallback : value; }
    static Object requireNonNullElseGet(Object value, Object make) { return value == null ? Core.invoke(make) : value; }
}

class Functions implements Function, BiFunction, UnaryOperator, Supplier, Predicate, Consumer {
    Object get() { return Core.invoke(this); }
    Object apply(Object a) { return Core.invoke(this, a); }
    Object apply(Object a, Object b) { return Core.invoke(this, a, b); }
    Object test(Object a) { return Core.invoke(this, a); }
    void accept(Object a) { Core.invoke(this, a); }
}

class Numbers implements Integer, Long, Float, Double {
    static Object valueOf(int value) { return value; }
    static Object sum(Object a, Object b) { return a + b; }
    static Object toString(Object value) { return Core.text(value); }
    Object intValue() { return this; }
    Object longValue() { return this; }
    Object floatValue() { return this; }
    Object doubleValue() { return this; }
}

class Truths extends Boolean {
    static boolean TRUE() { return true; }
    static boolean FALSE() { return false; }
    Object booleanValue() { return this; }
    boolean equals(Object other) { return other != null && (this ? other : !other); }
}

class Texts extends String {
    static Object valueOf(Object value) { return Core.text(value); }
    static Object join(Object separator, Iterable parts) { return new Joining(separator, "", "").finish(Core.items(parts)); }
    Object concat(Object more) { return Core.text(this, more); }
    Object toString() { return this; }
    int length() { return Core.length(this); }
    boolean isEmpty() { return Core.length(this) == 0; }
    boolean equalsIgnoreCase(Object other) { return other != null && Core.folded(this) == Core.folded(other); }
}

class TextHelpers implements StringUtils, Strings {
    static boolean isEmpty(String text) { return text == null || text.isEmpty(); }
    static boolean isNullOrEmpty(String text) { return text == null || text.isEmpty(); }
    static Object defaultString(Object text) { return text == null ? "" : text; }
    static Object nullToEmpty(Object text) { return text == null ? "" : text; }
}

class Builder implements StringBuilder, StringBuffer {
    Object text;
    Builder() { text = ""; }
    Builder(int capacity) { text = ""; }
    Builder(Object start) { text = start; }
    @Amortized Object append(Builder more) { text = Core.text(text, more.text); return this; }
    @Amortized Object append(Object more) { text = Core.text(text, more); return this; }
    void setLength(Object length) { text = length == 0 ? "" : Core.cut(text, length); }
    Object insert(int at, Object more) { text = at == 0 ? Core.text(more, text) : Core.inserted(text, at, more); return this; }
    int length() { return Core.length(text); }
    boolean isEmpty() { return Core.length(text) == 0; }
    Object toString() { return Core.text(text); }
}

class Joining extends StringJoiner {
    Object separator, prefix, suffix, items;
    Joining(Object separator) { this.separator = separator; prefix = ""; suffix = ""; items = Core.list(); }
    Joining(Object separator, Object prefix, Object suffix) {
        this.separator = separator; this.prefix = prefix; this.suffix = suffix; items = Core.list();
    }
    Object add(Object part) { items = Core.chain(items, Core.list(part)); return this; }
    Object toString() { return this.finish(items); }
    @Amortized Object finish(Object parts) {
        Object text = prefix, before = "";
        for (Object part : new Pipeline(parts)) { text = Core.text(text, before, part); before = separator; }
        return Core.text(text, suffix);
    }
}

class Maybe extends Optional {
    Object value;
    Maybe(Object value) { this.value = value; }
    static Object empty() { return new Maybe(null); }
    static Object of(Object value) { return new Maybe(Objects.requireNonNull(value)); }
    static Object ofNullable(Object value) { return new Maybe(value); }
    boolean isPresent() { return value != null; }
    boolean isEmpty() { return value == null; }
    Object get() { if (value == null) throw new NoSuchElementException(); return value; }
    Object orElseThrow() { return this.get(); }
    Object orElseThrow(Object make) { if (value == null) throw Core.invoke(make); return value; }
    Object orElse(Object fallback) { return value == null ? fallback : value; }
    Object orElseGet(Object make) { return value == null ? Core.invoke(make) : value; }
    Object map(Object f) { return new Maybe(value == null ? null : Core.present(Core.invoke(f, value))); }
    Object filter(Object f) { return new Maybe(value != null && Core.invoke(f, value) ? value : null); }
    void ifPresent(Object f) { if (value != null) Core.invoke(f, value); }
}

class Elements implements Collection {
    Object items;
    int size() { return Core.length(Core.items(this)); }
    boolean isEmpty() { return Core.length(Core.items(this)) == 0; }
    boolean contains(Object wanted) {
        for (Object item : this) if (item == wanted) return true;
        return false;
    }
    boolean add(Object item) { items = Core.chain(items, Core.list(item)); return true; }
    void addAll(Object more) { for (Object item : more) this.add(item); }
    void forEach(Object f) { for (Object item : this) Core.invoke(f, item); }
    Object stream() { return new Pipeline(Core.items(this)); }
}

class Positions implements List {
    Object get(Object index) { return Core.element(Core.items(this), index); }
    Object getFirst() { return this.get(0); }
    Object getLast() { return this.get(Core.length(Core.items(this)) - 1); }
    int indexOf(Object wanted) {
        int index = 0;
        for (Object item : this) { if (item == wanted) return index; index++; }
        return -1;
    }
}

class GrowingList extends ArrayList {
    Object items;
    GrowingList() { items = Core.list(); }
    GrowingList(int capacity) { items = Core.list(); }
    GrowingList(Object source) { items = Core.items(source); }
}

class Members implements Set {
    Object items;
    @Amortized boolean contains(Object wanted) {
        for (Object item : this) if (item == wanted) return true;
        return false;
    }
    boolean add(Object item) {
        if (this.contains(item)) return false;
        items = Core.chain(items, Core.list(item));
        return true;
    }
    boolean remove(Object item) {
        if (!this.contains(item)) return false;
        items = Core.without(items, item);
        return true;
    }
}

class OrderedSet extends LinkedHashSet {
    Object items;
    OrderedSet() { items = Core.list(); }
    OrderedSet(int capacity) { items = Core.list(); }
    OrderedSet(Collection source) { items = Core.list(); this.addAll(source); }
    boolean add(Object item) {
        if (this.contains(item)) return false;
        items = Core.chain(items, Core.list(item));
        return true;
    }
}

// Any order will do that is not the order of insertion, so that code which relies on that differs.
class UnorderedSet implements HashSet, TreeSet {
    Object items;
    UnorderedSet() { items = Core.list(); }
    UnorderedSet(int capacity) { items = Core.list(); }
    UnorderedSet(Collection source) { items = Core.list(); this.addAll(source); }
    boolean add(Object item) {
        if (this.contains(item)) return false;
        items = Core.chain(Core.list(item), items);
        return true;
    }
}

class Queues implements Queue {
    Object poll() { return this.isEmpty() ? null : Core.present(this.remove()); }
    Object peek() { return this.isEmpty() ? null : Core.present(this.element()); }
}

class CollectionHelpers extends Collections {
    static Object synchronizedList(Object list) { return list; }
    static Object synchronizedSet(Object set) { return set; }
    static Object synchronizedMap(Object map) { return map; }
    @WholePass static int frequency(Object all, Object wanted) {
        int count = 0;
        for (Object item : all) if (item == wanted) count++;
        return count;
    }
}

// A map is taken to hold no null, so `get` and `put` say all about it.
class Maps implements Map {
    boolean containsKey(Object key) { return this.get(key) != null; }
    Object getOrDefault(Object key, Object fallback) { Object value = this.get(key); return value == null ? fallback : value; }
    synchronized Object putIfAbsent(Object key, Object value) {
        Object old = this.get(key);
        if (old == null) this.put(key, value);
        return old;
    }
    synchronized Object computeIfAbsent(Object key, Object f) {
        Object value = this.get(key);
        if (value == null) { value = Core.invoke(f, key); this.put(key, value); }
        return value;
    }
    synchronized Object compute(Object key, Object f) {
        Object value = Core.invoke(f, key, this.get(key));
        this.put(key, value);
        return value;
    }
    synchronized Object merge(Object key, Object first, Object f) {
        Object old = this.get(key), value = old == null ? first : Core.invoke(f, old, first);
        this.put(key, value);
        return value;
    }
    @Amortized Object entrySet() {
        Object entries = Core.list();
        for (Object key : this.keySet()) entries = Core.chain(entries, Core.list(new Pair(key, Core.present(this.get(key)))));
        return new Pipeline(entries);
    }
    @Amortized Object values() {
        Object values = Core.list();
        for (Object key : this.keySet()) values = Core.chain(values, Core.list(this.get(key)));
        return new GrowingList(new Pipeline(values));
    }
}

class Pair {
    Object key, value;
    Pair(Object key, Object value) { this.key = key; this.value = value; }
    Object getKey() { return key; }
    Object getValue() { return value; }
}

// A stream of a collection. Each stage runs to its end before the next one starts.
class Pipeline {
    Object items;
    Pipeline(Object items) { this.items = items; }
    Object stream() { return this; }
    Object filter(Object f) {
        Object kept = Core.list();
        for (Object item : this) if (Core.invoke(f, item)) kept = Core.chain(kept, Core.list(item));
        return new Pipeline(kept);
    }
    Object map(Object f) {
        Object results = Core.list();
        for (Object item : this) results = Core.chain(results, Core.list(Core.invoke(f, item)));
        return new Pipeline(results);
    }
    Object mapToInt(Object f) { return this.map(f); }
    Object mapToLong(Object f) { return this.map(f); }
    Object distinct() { Object set = new OrderedSet(); set.addAll(this); return new Pipeline(Core.items(set)); }
    boolean anyMatch(Object f) { for (Object item : this) if (Core.invoke(f, item)) return true; return false; }
    boolean allMatch(Object f) { for (Object item : this) if (!Core.invoke(f, item)) return false; return true; }
    boolean noneMatch(Object f) { return !this.anyMatch(f); }
    Object findFirst() { for (Object item : this) return new Maybe(Core.present(item)); return new Maybe(null); }
    Object findAny() { return this.findFirst(); }
    void forEach(Object f) { for (Object item : this) Core.invoke(f, item); }
    @WholePass long count() { return Core.length(items); }
    @WholePass long sum() { long sum = 0; for (Object item : this) sum += item; return sum; }
    @WholePass Object reduce(Object all, Object f) { for (Object item : this) all = Core.invoke(f, all, item); return all; }
    @WholePass Object toList() { return new GrowingList(this); }
    @WholePass Object collect(Object collector) { return collector.finish(items); }
}

class Collecting extends Collectors {
    Object target;
    Collecting(Object target) { this.target = target; }
    static Object toList() { return new Collecting(new GrowingList()); }
    static Object toSet() { return new Collecting(new UnorderedSet()); }
    static Object toCollection(Object make) { return new Collecting(Core.invoke(make)); }
    static Object joining() { return new Joining("", "", ""); }
    static Object joining(Object separator) { return new Joining(separator, "", ""); }
    static Object joining(Object separator, Object prefix, Object suffix) { return new Joining(separator, prefix, suffix); }
    Object finish(Object items) { target.addAll(new Pipeline(items)); return target; }
}

class Flag extends AtomicBoolean {
    Object value;
    synchronized boolean compareAndSet(Object expected, Object next) {
        if (value ? !expected : expected) return false;
        value = next;
        return true;
    }
}

class Atomic implements AtomicInteger, AtomicLong, AtomicBoolean, AtomicReference, LongAdder {
    Object value;
    Atomic() { value = 0; }
    Atomic(Object first) { value = first; }
    synchronized Object get() { return value; }
    Object intValue() { return this.get(); }
    Object longValue() { return this.get(); }
    Object sum() { return this.get(); }
    synchronized void set(Object next) { value = next; }
    void lazySet(Object next) { this.set(next); }
    // It writes whatever it finds, so the read is not part of the step.
    Object getAndSet(Object next) { Object old = value; this.set(next); return old; }
    synchronized boolean compareAndSet(Object expected, Object next) {
        if (Core.interferes(expected) || value != expected) return false;
        value = next;
        return true;
    }
    synchronized Object addAndGet(Object amount) { value = value + amount; return value; }
    synchronized Object getAndAdd(Object amount) { Object old = value; value = old + amount; return old; }
    Object incrementAndGet() { return this.addAndGet(1); }
    Object decrementAndGet() { return this.addAndGet(-1); }
    Object getAndIncrement() { return this.getAndAdd(1); }
    Object getAndDecrement() { return this.getAndAdd(-1); }
    void add(Object amount) { this.addAndGet(amount); }
    void increment() { this.addAndGet(1); }
    void decrement() { this.addAndGet(-1); }
    synchronized Object updateAndGet(Object f) { value = Core.invoke(f, value); return value; }
    synchronized Object getAndUpdate(Object f) { Object old = value; value = Core.invoke(f, old); return old; }
    synchronized Object accumulateAndGet(Object x, Object f) { value = Core.invoke(f, value, x); return value; }
}
