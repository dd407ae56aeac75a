using System;

var top = args[0];
Console.Write(top);
void Show() => Use(top);

class Scopes
{
    object s, t, top;

    void Leaking(object o)
    {
        if (!(o is string s)) Use(s);
        Try(out var t);
        Use(s, t, top);
    }

    void Contained(object o)
    {
        while (o is string s) Use(s);
        if (Ok()) Try(out var t);
        using (var s = Open()) Use(s);
        foreach (var s in o) Use(s);
        Use(s => s, o switch { string t => t, _ => t }, s, t);
        switch (o) { case string s: int t = 1; Use(s); break; default: t = 2; Use(s); break; }
        Use(s, t);
    }

    void Underscore(int _) { _ = 1; }
}
