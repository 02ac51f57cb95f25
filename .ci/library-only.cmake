# llama-cpp-python never loads llama.cpp's `common` library, which is half of the time to compile.
set(LLAMA_BUILD_COMMON OFF)
# GCC 12 takes the set-up of AMX's tiles for dead stores, and a model then dies of an illegal instruction.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    string(APPEND CMAKE_CXX_FLAGS " -fno-tree-dse -fno-dse")
endif()
