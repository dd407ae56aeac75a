"""Prints the public type and member names of a standard library, one a line.

Usage: standard_names.py java               (reads the JDK on PATH)
       standard_names.py csharp REF_FOLDER  (the SDK's packs/Microsoft.NETCore.App.Ref/*/ref/net*)
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

LISTER = """
import java.lang.reflect.*;
import java.util.stream.Stream;

class Names {
    public static void main(String[] arguments) throws Exception {
        for (String name : new String[] {"java.base", "java.sql", "java.logging"}) {
            Module module = ModuleLayer.boot().findModule(name).get();
            var files = java.lang.module.ModuleFinder.ofSystem().find(name).get().open().list();
            files.filter(file -> file.startsWith("java/") && file.endsWith(".class"))
                .map(file -> Class.forName(module, file.replace(".class", "").replace('/', '.')))
                .filter(type -> type != null && Modifier.isPublic(type.getModifiers()))
                .forEach(type -> {
                    System.out.println(type.getSimpleName());
                    Stream.<Member>concat(Stream.of(type.getMethods()), Stream.of(type.getFields()))
                        .forEach(member -> System.out.println(member.getName()));
                });
        }
    }
}
"""


def java() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "Names.java")
        source.write_text(LISTER)
        yield from subprocess.check_output(["java", source], text=True).split()


def csharp(folder: Path) -> Iterator[str]:
    for documentation in folder.glob("System*.xml"):
        text = documentation.read_text(encoding="utf-8")
        yield from re.findall(r'<member name="[TMPF]:[\w.`]*\.(\w+)[`("]', text)


if __name__ == "__main__":
    names = java() if sys.argv[1] == "java" else csharp(Path(sys.argv[2]))
    print("\n".join(sorted(set(names))))
