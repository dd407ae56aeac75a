// A missing subscriber would skip the array's conversion to a span.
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
    delegate void D(Span<object> s);
    class A {
        public event D E;
        public void F(object[] o) {
            E(o);
        }
    }
    static void Main() {
        try {
            new A().F(new string[1]);
            Console.WriteLine("ok");
        } catch (ArrayTypeMismatchException) {
            Console.WriteLine("mismatch");
        }
    }
}
