needs javac dotnet
run_by scripts/test scripts/acceptance
in_checkout
# `scripts/acceptance` scores the whole suites; one case of each kind shows that the commands work.
rm acceptance && mkdir acceptance && cp -r "$CHECKOUT"/acceptance/{score.py,runners,java,csharp} acceptance
for suite in acceptance/{java,csharp}; do
    awk -F'\t' 'NR == 1 || !seen[$2]++' "$CHECKOUT/$suite/cases.tsv" >"$suite/cases.tsv"
    for folder in "$suite"/{src,oracle,reference}/*/; do
        name=$(basename "$folder")
        [[ $name == [Ss]upport ]] || grep -q "^$name"$'\t' "$suite/cases.tsv" || rm -r "$folder"
    done
done
blocks
