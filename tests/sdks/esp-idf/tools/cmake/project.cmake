# A stand-in for ESP-IDF's build system: it builds main and the extra components for this computer.
enable_language(C)
add_executable(app "$ENV{IDF_PATH}/sdk.c")
target_include_directories(app PRIVATE "$ENV{IDF_PATH}")

function(idf_component_register)
    cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
    if(given_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "unknown arguments: ${given_UNPARSED_ARGUMENTS}")
    endif()
    target_sources(app PRIVATE ${given_SRCS})
    target_include_directories(app PRIVATE ${given_INCLUDE_DIRS})
endfunction()

add_subdirectory("${EXTRA_COMPONENT_DIRS}" component)
add_subdirectory(main)
