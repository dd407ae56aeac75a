needs javac jar dotnet
in_project
rm src/*
cat >src/Cart.java <<'JAVA'
import java.util.ArrayList;
import java.util.List;

public class Cart {
    public static void main(String[] args) {
        List<String> codes = new ArrayList<>();
        for (int i = 0; i < 15_000; i++) {
            String code = "item-" + i;
            if (!codes.contains(code)) {
                codes.add(code);
            }
        }
    }
}
JAVA
move_line src/Cart.java contains 42
cat >App.cs <<'CSHARP'
using System.Collections.Generic;

static class App
{
    static void Main()
    {
        var codes = new List<string>();
        for (int i = 0; i < 15_000; i++)
        {
            string code = "item-" + i;
            if (!codes.Contains(code)) codes.Add(code);
        }
    }
}
CSHARP
cat >App.csproj <<'XML'
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net10.0</TargetFramework>
    <UseAppHost>false</UseAppHost>
    <InvariantGlobalization>true</InvariantGlobalization>
  </PropertyGroup>
</Project>
XML
javac -d out src/Cart.java && jar cfe app.jar Cart -C out .
dotnet build --disable-build-servers -c Release -p:RunAnalyzers=false

block StartFlightRecording
block 'restitch check'
printed 'src/Cart.java:42'
printed 'App.cs:11'
grep -q '<svg' cpu.svg
