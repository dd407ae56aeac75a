in_project
blocks
command restitch check --baseline restitch-baseline.json

# The example of a configuration is one that restitch takes.
mkdir tools && printf 'version = 1\nlanguage = "java"\n' >tools/restitch-facts.toml
sed -n '/^```toml/,/^```/{/^```/!p;}' "$PAGE" >restitch.toml
command restitch check
