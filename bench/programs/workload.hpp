// What the C++ programs share: a digest of results.
#pragma once
#include <cstdint>
#include <ostream>
#include <string_view>

// FNV-1a, over bytes or whole numbers.
class Digest {
    std::uint64_t hash = 14695981039346656037u;

public:
    void add(std::uint64_t number) { hash = (hash ^ number) * 1099511628211u; }

    void add(std::string_view text) {
        for (unsigned char byte : text) add(byte);
    }

    friend std::ostream &operator<<(std::ostream &out, const Digest &digest) {
        return out << std::hex << digest.hash << std::dec;
    }
};
