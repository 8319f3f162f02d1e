# Fetches a package with pip, so from the index that the user has configured. An isolated build hides the user's pip,
# so pyproject.toml asks for one.
include_guard()
set(STIPULE_DOWNLOADS "${PROJECT_BINARY_DIR}/downloads" CACHE PATH "Where fetched packages are kept")

# `form` is pip's `--no-binary` or `--only-binary`. The file is left in STIPULE_DOWNLOADS, which the caller has locked.
function(stipule_download name version sha256 form)
  message(NOTICE "Fetching ${name} ${version}")
  find_package(Python3 REQUIRED COMPONENTS Interpreter)
  file(WRITE "${STIPULE_DOWNLOADS}/${name}.txt" "${name}==${version} --hash=sha256:${sha256}\n")
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -m pip download --quiet --no-deps ${form} ${name} --requirement ${name}.txt
    WORKING_DIRECTORY "${STIPULE_DOWNLOADS}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()
