cmake_minimum_required(VERSION 3.29)
project(embed LANGUAGES CXX)

find_package(stipule CONFIG REQUIRED)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE stipule::stipule)
