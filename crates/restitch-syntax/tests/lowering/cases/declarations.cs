global using System.IO;
using static System.Math;
using Names = global::System.Collections.Generic.List<string>;

namespace Outer.Middle
{
    namespace Inner
    {
        [Serializable, System.ObsoleteAttribute("old")]
        public sealed partial class Shop<T> : Base<T>, IDisposable where T : class
        {
            const int Limit = 0xFFFFFFFF;
            internal static readonly int?[] a = { 1 }, @class;
            volatile (int X, string Y)[,]? pairs;
            public event Action? Changed;
            public event Action Wired { add => Add(value); remove { } }
            public string Auto { get; } = "x";
            [MaybeNull] public virtual string Both { get { return a; } private set => a = value; }
            public string Lazy { get => field ??= Load(); set; }
            public abstract int Missing { get; init; }
            int Arrow => 1;
            public T this[int i] { get => items[i]; set => items[i] = value; }
            static Shop() { }
            Shop(int size = 1) : base(size) { Use(size); }
            Shop() : this(size: 2) => Use();
            ~Shop() { }
            void IDisposable.Dispose() => Use();
            async Task Run() => await Use();
            async Task<int> Count() => 1;
            [return: NotNull] static U? Find<U>(this ref T self, [NotNullWhen(true)] out U u, ref int r, in int i, params int[] rest) => default;
            IEnumerable<int> Items() { yield return 1; yield break; }
            public static bool operator ==(Shop<T> a, Shop<T> b) => true;
            public static implicit operator int(Shop<T> a) => 1;
            class Nested { }
        }
    }

    interface IShape { int Size { get; } void Draw(); void Hide() { } }
    enum Level : byte { Low, High = Low + 1 }
    delegate int Parse(string text);
    record Person(string Name, int Age) : Base(Name);
    record struct Point(int X);
    class Service(ILog log) : Base(log), IShape { void Run() => log.Write(); }

    static class Extensions
    {
        extension<T>(List<T> list)
        {
            public bool IsEmpty => list.Count == 0;
            public T Pick<U>(int i) => list[i];
            public static List<T> Make() => new();
        }
    }
}
