// The value is dynamic and holds a delegate.
using System;
using System.Collections.Generic;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

partial class Program {
    static void Main() {
        Console.WriteLine((object)new M().F("a", s => 1) is Delegate);
    }
}
public class M {
    private readonly ConcurrentDictionary<string, dynamic> d = new ConcurrentDictionary<string, dynamic>();
    public object F(string k, Func<string, object> f) {
        if (!d.TryGetValue(k, out var v)) {
            v = f;
            d[k] = v;
        }
        return v;
    }
}
