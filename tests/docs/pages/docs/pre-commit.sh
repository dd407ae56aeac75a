in_project
git reset -q --soft main
blocks
git diff --cached | grep -F 'try (InputStream in'
