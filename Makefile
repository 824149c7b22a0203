BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: bench demo test test-install soak lint lock tools

demo: $(INSTALLED) tools
	@$(BIN)/python -m tests.support.demo

test: $(INSTALLED) tools
	scripts/install-tools go postgres redis-server
	$(BIN)/pytest --numprocesses=auto --dist=worksteal -q

test-install: $(INSTALLED) tools
	$(BIN)/pytest -q tests/operations/installing.py

soak: $(INSTALLED) tools
	scripts/install-tools postgres redis-server
	docker=$$(scripts/docker-for-tests) && eval "$$docker" && $(BIN)/python -m tests.durability.soak

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(INSTALLED)
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --group dev --universal --generate-hashes --no-header \
		--python-version 3.11 -o requirements.lock

tools:
	scripts/install-tools bwrap npm

$(INSTALLED): requirements.lock
	scripts/install-tools venv
	test -x $(BIN)/pip || python3 -m venv .venv
	$(BIN)/pip install -q uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements.lock
	$(BIN)/uv pip install -q --python $(BIN)/python --no-deps -e .
	touch $@

bench: $(INSTALLED) tools
	scripts/install-tools ip
	tests/bench/install $(CURDIR)/.cache/peers
	eval "$$(scripts/docker-for-tests)" && $(BIN)/python -m tests.bench $(PARTS)
