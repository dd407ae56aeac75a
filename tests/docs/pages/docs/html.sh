in_project
blocks
grep -q 'try (InputStream in' report.html
