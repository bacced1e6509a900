# A stand-in for Zephyr's build system: it builds an application and its modules for this computer.
enable_language(C)
add_executable(app)
target_include_directories(app PRIVATE "${CMAKE_CURRENT_LIST_DIR}")

function(zephyr_include_directories)
    target_include_directories(app PRIVATE ${ARGN})
endfunction()

file(STRINGS "${CMAKE_SOURCE_DIR}/prj.conf" settings)
foreach(module ${EXTRA_ZEPHYR_MODULES})
    file(STRINGS "${module}/zephyr/Kconfig" declared REGEX "^config ")
    string(REPLACE "config " "CONFIG_" symbol "${declared}")
    if("${symbol}=y" IN_LIST settings)
        set(${symbol} y)
    endif()
    add_subdirectory("${module}/zephyr" module)
endforeach()
