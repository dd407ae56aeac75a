needs mvn javac dotnet perl
cp -r "$CHECKOUT/examples/java" old && cd old
rm -r src/test src/main/java/com/example/shop/{PriceList,Product,Receipts}.java
perl -pi -e 's|<maven.compiler.release>.*|<maven.compiler.source>1.6</maven.compiler.source><maven.compiler.target>1.6</maven.compiler.target>|' pom.xml
grep -q '>1.6<' pom.xml
block perl 'restitch fix' 'restitch fix --validate build'
printed 'build passed'

mkdir -p ../multi/src/Lib && cd ../multi
cp "$CHECKOUT"/examples/csharp/Timesheets/*.cs src/Lib
cat >src/Lib/Lib.csproj <<'XML'
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <TargetFrameworks>net472;net10.0</TargetFrameworks>
    <ImplicitUsings>enable</ImplicitUsings>
    <LangVersion>10</LangVersion>
    <RunAnalyzers>false</RunAnalyzers>
  </PropertyGroup>
</Project>
XML
block 'dotnet build'
printed 'build passed'
