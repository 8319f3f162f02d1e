include("${CMAKE_CURRENT_LIST_DIR}/stipuleTargets.cmake")
