using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

class Core { }

class AnyObject : Object
{
    bool Equals(object other) => this == other;
    static bool Equals(object a, object b) => a == null ? b == null : b != null && a == b;
}

class Tasks : Task
{
    static object CompletedTask => null;
}

class Maybe : Nullable<object>
{
    object GetValueOrDefault() => this ?? 0;
    object GetValueOrDefault(object fallback) => this ?? fallback;
}

class Texts : String
{
    static string Empty => "";
    static bool IsNullOrEmpty(object text) => text == null || ((string)text).Length == 0;
    static bool Equals(object a, object b) => a == null ? b == null : b != null && a == b;
    static object Concat(IEnumerable<object> parts) => Texts.Join("", parts);
    static object Concat(object a, object b) => Core.text(a, b);
    static object Concat(object a, object b, object c) => Core.text(a, b, c);
    [Amortized]
    static object Join(object separator, object parts)
    {
        object text = "", before = "";
        foreach (var part in parts) { text = Core.text(text, before, part); before = separator; }
        return text;
    }
    int Length => Core.length(this);
    object ToString() => this;
}

class Builder : StringBuilder
{
    object text;
    Builder() { text = ""; }
    Builder(int capacity) { text = ""; }
    Builder(object start) { text = start ?? ""; }
    [Amortized] object Append(object more) { text = Core.text(text, more); return this; }
    [Amortized] object AppendLine(object more) => this.Append(Core.text(more, Environment.NewLine));
    object AppendLine() => this.Append(Environment.NewLine);
    object Clear() { text = ""; return this; }
    object Insert(int at, object more) { text = at == 0 ? Core.text(more, text) : Core.inserted(text, at, more); return this; }
    int Length => Core.length(text);
    object ToString() => Core.text(text);
}

// Each stage of a query runs to its end before the next one starts.
class Query : IEnumerable<object>
{
    object items;
    Query(object items) { this.items = items; }
    object AsEnumerable() => this;
    object Where(object f)
    {
        object kept = Core.list();
        foreach (var item in this) if (Core.invoke(f, item)) kept = Core.chain(kept, Core.list(item));
        return new Query(kept);
    }
    object Select(object f)
    {
        object results = Core.list();
        foreach (var item in this) results = Core.chain(results, Core.list(Core.invoke(f, item)));
        return new Query(results);
    }
    object Distinct() => new Query(Core.items(new Members(this)));
    bool Any() => Core.length(Core.items(this)) > 0;
    bool Any(object f) { foreach (var item in this) if (Core.invoke(f, item)) return true; return false; }
    bool All(object f) { foreach (var item in this) if (!Core.invoke(f, item)) return false; return true; }
    bool Contains(object wanted) { foreach (var item in this) if (item == wanted) return true; return false; }
    object FirstOrDefault() => this.Any() ? Core.present(Core.element(Core.items(this), 0)) : null;
    object FirstOrDefault(object f) { foreach (var item in this) if (Core.invoke(f, item)) return Core.present(item); return null; }
    object First() => this.FirstOrDefault() ?? throw new InvalidOperationException();
    object First(object f) => this.FirstOrDefault(f) ?? throw new InvalidOperationException();
    [WholePass] int Count() => Core.length(Core.items(this));
    [WholePass] int Count(object f) => Core.length(Core.items(this.Where(f)));
    [WholePass] int LongCount(object f) => this.Count(f);
    [WholePass] int Sum(object f) { var sum = 0; foreach (var item in this) sum += Core.invoke(f, item); return sum; }
    [WholePass] object Aggregate(object all, object f) { foreach (var item in this) all = Core.invoke(f, all, item); return all; }
    [WholePass] object ToList() => new GrowingList(this);
    [WholePass] object ToArray() => new GrowingList(this);
    [WholePass] object ToHashSet() => new Members(this);
}

class Elements : ICollection<object>, IReadOnlyCollection<object>
{
    int Count => Core.length(Core.items(this));
}

class Positions : IList<object>, IReadOnlyList<object>
{
    object items;
    object this[object index] => Core.element(Core.items(this), index);
    int Length => Core.length(Core.items(this));
    void Add(object item) { items = Core.chain(items, Core.list(item)); }
    int IndexOf(object wanted)
    {
        var index = 0;
        foreach (var item in this) { if (item == wanted) return index; index++; }
        return -1;
    }
    object Last() => Core.element(Core.items(this), Core.length(Core.items(this)) - 1);
}

class GrowingList : List<object>
{
    object items;
    GrowingList() { items = Core.list(); }
    GrowingList(int capacity) { items = Core.list(); }
    GrowingList(object source) { items = Core.items(source); }
    void AddRange(object more) { items = Core.chain(items, Core.items(more)); }
    bool Exists(object f) => this.Any(f);
    bool TrueForAll(object f) => this.All(f);
    object Find(object f) => this.FirstOrDefault(f);
    [WholePass] object FindAll(object f) => new GrowingList(this.Where(f));
    int FindIndex(object f)
    {
        var index = 0;
        foreach (var item in this) { if (Core.invoke(f, item)) return index; index++; }
        return -1;
    }
    void ForEach(object f) { foreach (var item in this) Core.invoke(f, item); }
}

class Members : HashSet<object>, ISet<object>
{
    object items;
    Members() { items = Core.list(); }
    Members(int capacity) { items = Core.list(); }
    Members(IEnumerable<object> source) { items = Core.list(); foreach (var item in source) this.Add(item); }
    [Amortized] bool Contains(object wanted) { foreach (var item in this) if (item == wanted) return true; return false; }
    bool Add(object item)
    {
        if (this.Contains(item)) return false;
        items = Core.chain(items, Core.list(item));
        return true;
    }
    bool Remove(object item)
    {
        if (!this.Contains(item)) return false;
        items = Core.without(items, item);
        return true;
    }
}

// A dictionary is taken to hold no null, so `ContainsKey` and its indexer say all about it.
class Maps : IDictionary<object, object>, IReadOnlyDictionary<object, object>
{
    bool TryGetValue(object key, out object value)
    {
        value = this.ContainsKey(key) ? Core.present(this[key]) : null;
        return value != null;
    }
    object GetValueOrDefault(object key) => this.GetValueOrDefault(key, null);
    object GetValueOrDefault(object key, object fallback) => this.ContainsKey(key) ? Core.present(this[key]) : fallback;
    void Add(object key, object value) { this[key] = value; }
    bool TryAdd(object key, object value)
    {
        lock (this) { if (this.ContainsKey(key)) return false; this[key] = value; return true; }
    }
    object GetOrAdd(object key, object value)
    {
        lock (this)
        {
            if (this.ContainsKey(key)) return Core.present(this[key]);
            value = Core.isFunction(value) ? Core.invoke(value, key) : value;
            this[key] = value;
            return value;
        }
    }
    object AddOrUpdate(object key, object first, object f)
    {
        lock (this)
        {
            var value = this.ContainsKey(key) ? Core.invoke(f, key, this[key]) : Core.isFunction(first) ? Core.invoke(first, key) : first;
            this[key] = value;
            return value;
        }
    }
}

class Atomic : Interlocked, Volatile
{
    static object Read(ref object place) => place;
    static void Write(ref object place, object next) { place = next; }
    static object Increment(ref object place) => place = place + 1;
    static object Decrement(ref object place) => place = place - 1;
    static object Add(ref object place, object amount) => place = place + amount;
    static object Exchange(ref object place, object next) { var old = place; place = next; return old; }
    static object CompareExchange(ref object place, object next, object expected)
    {
        lock ("step")
        {
            if (Core.interferes(expected)) return new Query(null);
            var old = place;
            if (old == expected) place = next;
            return old;
        }
    }
}

class Utf8 : UTF8Encoding
{
    Utf8(bool hasMark) { }
    Utf8(bool hasMark, bool isStrict) { }
}
