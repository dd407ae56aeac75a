using System; using System.IO; using System.Linq; using System.Collections.Generic; using System.Text.RegularExpressions;
using X = Y; using Y = X;
class Ring<T> : Ring<Ring<T>>, IDisposable where T : T {
  const string A = B, B = A;
  static readonly string C = D + "", D = C;
  static readonly IEnumerable<string> one = two.Where(x => true), two = one.Select(x => x);
  static readonly List<string> p = q, q = p;
  object Gate => Other; object Other => Gate;
  string Name { get => Name; set => Name = value; }
  string this[int i] => i > 0 ? null : this[i];
  static readonly Stream r = new BufferedStream(s), s = new BufferedStream(r);
  Stream Inner => new BufferedStream(Inner);
  int n;
  public void Dispose() => Dispose();
  public void M() { lock (Gate) n++; } public void N() { lock (Other) n++; }
  public void O() { n++; O(); }
  int F(List<string> all, string path, X y) {
    string text = C;
    string G() => H(); string H() => G();
    foreach (var x in all) {
      if (new Regex(A).IsMatch(x) || new Regex(C).IsMatch(x)) n++;
      if (p.Contains(x)) q.RemoveAt(0);
      if (one.Count() > 0 && two.OrderBy(z => G()).First() == Name) n++;
      text += this[0].Trim() + G();
    }
    var reader = new StreamReader(r);
    Stream self = new BufferedStream(self); new StreamReader(self).Read();
    Stream own = File.OpenRead(path); own = new BufferedStream(own);
    return reader.Read() + own.ReadByte() + Inner.ReadByte() + new StreamReader(Inner).Read();
  }
}
