PYTHON ?= python3
EXTRAS ?= heic,video,cnn,benchmark,dev
PACKAGES ?= python3-venv mosquitto mosquitto-clients openssl chromium dataset-fashion-mnist
BIN := .venv/bin
# Modules are compiled at their first import, and each process would otherwise do it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test

install:
	@tools/apt-install $(PACKAGES)
	@$(MAKE) --no-print-directory ".venv/installed-$(EXTRAS)"

# uv takes a quarter of pip's time.
.venv/installed-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$*]"
	touch "$@"

# Serving needs neither TensorFlow nor the developer tools, which are slow to install on a Pi.
run:
	@$(MAKE) --no-print-directory install EXTRAS=heic,video PACKAGES="python3-venv mosquitto mosquitto-clients"
	$(BIN)/device serve --mqtt private $(ARGS)

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 $(ARGS)
