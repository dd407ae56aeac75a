// Deferred query reads the entry later.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

class Program {
    static void Main() {
        var d = new Dictionary<string, int> { { "a", 1 } };
        IEnumerable<int> q = null;
        foreach (var k in d.Keys) {
            q = from x in new[] { 1 } select x + d[k]; // hot
        }
        d["a"] = 10;
        Console.WriteLine(string.Join(",", q));
    }
}
