// A ray tracer: shapes behind virtual calls in a tree of bounding boxes, with materials as variants.
#include "workload.hpp"
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <variant>
#include <vector>

template <class T, std::size_t N> struct Vector {
    std::array<T, N> parts{};

    T operator[](std::size_t axis) const { return parts[axis]; }

    template <class Operation> Vector zip(const Vector &other, Operation operation) const {
        Vector result;
        std::transform(parts.begin(), parts.end(), other.parts.begin(), result.parts.begin(), operation);
        return result;
    }

    Vector operator+(const Vector &other) const { return zip(other, std::plus<>()); }
    Vector operator-(const Vector &other) const { return zip(other, std::minus<>()); }
    Vector operator*(const Vector &other) const { return zip(other, std::multiplies<>()); }

    friend Vector operator*(Vector vector, T scale) {
        for (T &part : vector.parts) part *= scale;
        return vector;
    }

    T dot(const Vector &other) const { return std::inner_product(parts.begin(), parts.end(), other.parts.begin(), T{}); }
    Vector unit() const { return *this * (1 / std::sqrt(dot(*this))); }
};

using Point = Vector<double, 3>;
using Colour = Vector<float, 3>;

struct Ray {
    Point origin, direction;
    Point at(double distance) const { return origin + direction * distance; }
};

struct Matte {
    std::function<Colour(const Point &)> texture;
};
struct Metal {
    Colour tint;
    double roughness;
};
struct Lamp {
    Colour glow;
};
using Material = std::variant<Matte, Metal, Lamp>;

struct Hit {
    double distance;
    Point normal;
    const Material *material;
};

struct Box {
    Point low, high;

    Box merged(const Box &other) const {
        return {low.zip(other.low, [](double a, double b) { return std::min(a, b); }),
                high.zip(other.high, [](double a, double b) { return std::max(a, b); })};
    }

    bool is_crossed(const Ray &ray, double far) const {
        double near = 0;
        for (std::size_t axis = 0; axis < 3 && near <= far; ++axis) {
            double inverse = 1 / ray.direction[axis];
            auto [enter, leave] =
                std::minmax({(low[axis] - ray.origin[axis]) * inverse, (high[axis] - ray.origin[axis]) * inverse});
            near = std::max(near, enter);
            far = std::min(far, leave);
        }
        return near <= far;
    }
};

struct Shape {
    virtual ~Shape() = default;
    virtual Box bounds() const = 0;
    virtual std::optional<Hit> intersect(const Ray &ray, double limit) const = 0;
};
using Shapes = std::vector<std::unique_ptr<Shape>>;

constexpr double nearest = 1e-6;

class Sphere final : public Shape {
    Point centre;
    double radius;
    std::shared_ptr<const Material> material;

public:
    Sphere(Point centre, double radius, std::shared_ptr<const Material> material)
        : centre(centre), radius(radius), material(std::move(material)) {}

    Box bounds() const override {
        Point corner{{radius, radius, radius}};
        return {centre - corner, centre + corner};
    }

    std::optional<Hit> intersect(const Ray &ray, double limit) const override {
        Point offset = ray.origin - centre;
        double along = offset.dot(ray.direction), square = along * along - offset.dot(offset) + radius * radius;
        if (square < 0) return std::nullopt;
        for (double distance : {-along - std::sqrt(square), -along + std::sqrt(square)})
            if (distance > nearest && distance < limit)
                return Hit{distance, (ray.at(distance) - centre) * (1 / radius), material.get()};
        return std::nullopt;
    }
};

class Floor final : public Shape {
    std::shared_ptr<const Material> material;

public:
    explicit Floor(std::shared_ptr<const Material> material) : material(std::move(material)) {}

    Box bounds() const override { return {{{-40, -nearest, -40}}, {{40, nearest, 40}}}; }

    std::optional<Hit> intersect(const Ray &ray, double limit) const override {
        double distance = -ray.origin[1] / ray.direction[1];
        if (distance > nearest && distance < limit) return Hit{distance, {{0, 1, 0}}, material.get()};
        return std::nullopt;
    }
};

class Pair final : public Shape {
    std::unique_ptr<Shape> first, second;
    Box box;

public:
    Pair(std::unique_ptr<Shape> one, std::unique_ptr<Shape> other)
        : first(std::move(one)), second(std::move(other)), box(first->bounds().merged(second->bounds())) {}

    Box bounds() const override { return box; }

    std::optional<Hit> intersect(const Ray &ray, double limit) const override {
        if (!box.is_crossed(ray, limit)) return std::nullopt;
        auto hit = first->intersect(ray, limit);
        auto closer = second->intersect(ray, hit ? hit->distance : limit);
        return closer ? closer : hit;
    }
};

std::unique_ptr<Shape> make_tree(Shapes::iterator begin, Shapes::iterator end, std::size_t axis = 0) {
    if (end - begin == 1) return std::move(*begin);
    std::stable_sort(begin, end, [axis](auto &a, auto &b) { return a->bounds().low[axis] < b->bounds().low[axis]; });
    auto middle = begin + (end - begin) / 2;
    return std::make_unique<Pair>(make_tree(begin, middle, 2 - axis), make_tree(middle, end, 2 - axis));
}

class Chance {
    std::mt19937 engine{2024};

public:
    double between(double low, double high) { return low + (high - low) * (engine() / 4294967296.0); }
    Point direction() { return Point{{between(-1, 1), between(-1, 1), between(-1, 1)}}.unit(); }
    Colour colour() { return {{float(between(0.2, 1)), float(between(0.2, 1)), float(between(0.2, 1))}}; }
};

template <class... Cases> struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <class... Cases> Overloaded(Cases...) -> Overloaded<Cases...>;

Colour trace(const Shape &world, const Ray &ray, Chance &chance, int bounces) {
    if (bounces == 0) return {};
    auto hit = world.intersect(ray, 1e9);
    if (!hit) return Colour{{0.6f, 0.7f, 1}} * float(0.6 + 0.4 * ray.direction[1]);
    Point place = ray.at(hit->distance);
    auto onward = [&](const Point &direction) { return trace(world, {place, direction.unit()}, chance, bounces - 1); };
    auto shade = Overloaded{
        [&](const Matte &matte) { return matte.texture(place) * onward(hit->normal + chance.direction()); },
        [&](const Metal &metal) {
            Point mirrored = ray.direction - hit->normal * (2 * ray.direction.dot(hit->normal));
            return metal.tint * onward(mirrored + chance.direction() * metal.roughness);
        },
        [](const Lamp &lamp) { return lamp.glow; },
    };
    return std::visit(shade, *hit->material);
}

std::unique_ptr<Shape> make_world(Chance &chance) {
    std::vector<std::shared_ptr<const Material>> palette;
    for (int round = 0; round < 6; ++round) {
        auto plain = [colour = chance.colour()](const Point &) { return colour; };
        for (Material material : {Material(Matte{plain}), Material(Metal{chance.colour(), 0.05 * round})})
            palette.push_back(std::make_shared<Material>(std::move(material)));
    }
    palette.push_back(std::make_shared<Material>(Lamp{{{3, 3, 2}}}));
    Shapes shapes;
    for (std::size_t number = 0; number < 300; ++number) {
        double radius = chance.between(0.15, 0.6);
        Point centre{{chance.between(-12, 12), radius, chance.between(0, 24)}};
        shapes.push_back(std::make_unique<Sphere>(centre, radius, palette[number % palette.size()]));
    }
    auto tiles = [](const Point &place) {
        return Colour{{1, 1, 1}} * (long(std::floor(place[0]) + std::floor(place[2])) % 2 ? 0.2f : 0.9f);
    };
    return std::make_unique<Pair>(std::make_unique<Floor>(std::make_shared<Material>(Matte{tiles})),
                                  make_tree(shapes.begin(), shapes.end()));
}

int main() {
    constexpr int width = 320, height = 200, samples = 16;
    Chance chance;
    auto world = make_world(chance);
    Digest digest;
    for (int row = 0; row < height; ++row)
        for (int column = 0; column < width; ++column) {
            Colour sum;
            for (int sample = 0; sample < samples; ++sample) {
                Point aim{{(column + chance.between(0, 1)) / width - 0.5, -(row + chance.between(0, 1)) / width, 0.8}};
                sum = sum + trace(*world, {{{0, 4, -6}}, aim.unit()}, chance, 6);
            }
            for (float part : sum.parts) digest.add(int(255 * std::clamp(std::sqrt(part / samples), 0.0f, 1.0f)));
        }
    std::cout << digest << '\n';
}
