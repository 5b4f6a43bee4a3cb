# Both targets need only Python 3.11 or later; `demo` also needs a C++ compiler.
PYTHON ?= python3
REQUEST ?= I was charged twice for my keyboard. My email is ana@example.com.
INSTALL = .venv/bin/python -m pip install --disable-pip-version-check -c constraints.txt

.PHONY: demo test

# Through the environment, so that the shell never reads the request's quotes or dollars.
unexport REQUEST
demo: export DEMO_REQUEST := $(value REQUEST)
demo: .venv/local.installed
	HF_HUB_DISABLE_TELEMETRY=1 .venv/bin/remit run examples/support.py "$$DEMO_REQUEST"

test: .venv/dev.installed
	.venv/bin/pytest -n 2

.venv/created:
	$(PYTHON) -m venv .venv
	@touch $@

.venv/dev.installed: pyproject.toml constraints.txt | .venv/created
	$(INSTALL) --quiet -e '.[dev]'
	@touch $@

# Remit calls libllama alone, so the vision and "common" libraries are left out. The Python package forces the
# second on, and only a variable set inside llama.cpp's own project overrides that.
.venv/local.installed: pyproject.toml constraints.txt | .venv/created
	@echo "Installing. The first time, llama.cpp is compiled, which takes a few minutes."
	@echo 'set(LLAMA_BUILD_COMMON OFF)' > .venv/trim.cmake
	CMAKE_ARGS="-DLLAVA_BUILD=OFF '-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/.venv/trim.cmake' $$CMAKE_ARGS" \
		$(INSTALL) --quiet -e '.[local]'
	@touch $@
