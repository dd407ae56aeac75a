# Sourced from the repository's root. Installs PySpark under .tools/spark.

if ! cmp -s cluster/requirements.txt .tools/spark/installed; then
    echo "installing PySpark into .tools/spark" >&2
    python3 -m venv .tools/spark &&
        .tools/spark/bin/pip install --quiet --disable-pip-version-check --no-compile \
            -r cluster/requirements.txt &&
        cp cluster/requirements.txt .tools/spark/installed
fi
