// A library struct is changed twice.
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
        var d = new Dictionary<string, System.Drawing.Point>();
        d["a"] = default;
        var k = "a";
        if (d.ContainsKey(k)) { // hot
            d[k].Offset(1, 1);
            Console.WriteLine(d[k].X);
        }
    }
}
