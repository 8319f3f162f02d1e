# Puts wasmtime's C library beside stipule's own. It comes from the makers' Python package, and is loaded on first use,
# so a build without it runs everything but WebAssembly functions.
include(cmake/Download.cmake)
set(WASMTIME_VERSION 51.0.0)
set(WASMTIME_WHEEL_SHA256 cb4a48bae3de3c0ca99a67e05debbe4bfe48bea7f25ac71ee42fb3fd681ef93c)
set(WASMTIME_FILE "libwasmtime-${WASMTIME_VERSION}.so")
option(STIPULE_WASMTIME "Fetch wasmtime, for WebAssembly functions" ON)

function(stipule_fetch_wasmtime library)
  file(LOCK "${STIPULE_DOWNLOADS}" DIRECTORY GUARD FUNCTION)
  if(EXISTS "${library}")
    return()
  endif()
  stipule_download(wasmtime ${WASMTIME_VERSION} ${WASMTIME_WHEEL_SHA256} --only-binary)
  set(wheel "${STIPULE_DOWNLOADS}/wasmtime-${WASMTIME_VERSION}-py3-none-manylinux1_x86_64.whl")
  file(ARCHIVE_EXTRACT INPUT "${wheel}" DESTINATION "${STIPULE_DOWNLOADS}" PATTERNS "*.so")
  file(RENAME "${STIPULE_DOWNLOADS}/wasmtime/linux-x86_64/_libwasmtime.so" "${library}")
endfunction()

if(STIPULE_WASMTIME)
  stipule_fetch_wasmtime("${STIPULE_DOWNLOADS}/${WASMTIME_FILE}")
  file(COPY "${STIPULE_DOWNLOADS}/${WASMTIME_FILE}" DESTINATION "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
  install(FILES "${STIPULE_DOWNLOADS}/${WASMTIME_FILE}" DESTINATION lib)
endif()
