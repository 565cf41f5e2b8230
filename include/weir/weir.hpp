/* SPDX-License-Identifier: Apache-2.0 */
/**
 * @file
 * weir for C++17: handles that release themselves, and launches with typed arguments. It is only a
 * header, and mixes freely with the C calls. Designated initializers are standard from C++20 on.
 *
 * @code
 * auto context = weir::create_context();
 * auto stream = weir::create_stream(context);
 * auto values = weir::create_buffer(context, {.size = 4096});
 * auto scale = weir::get_kernel(weir::create_module(context, {.kernels = &app}), "scale<float>");
 * weir::launch(stream, scale, {.threads = {1024}}, values, 1024, 0.5f);
 * weir::check(weir_stream_sync(stream));
 * @endcode
 */
#ifndef WEIR_WEIR_HPP
#define WEIR_WEIR_HPP

#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

#include <weir/weir.h>

/** All of weir's C++. */
namespace weir {

/** One reference to a handle, or none. It converts to the C pointer. */
template <class T> class handle {
  public:
    handle() noexcept = default;
    /** Retains. */
    handle(const handle &other) noexcept : pointer_(static_cast<T *>(weir_retain(other.pointer_))) {
    }
    /** Leaves `other` empty. */
    handle(handle &&other) noexcept : pointer_(other.detach()) {
    }
    /** Releases what it had. */
    handle &operator=(handle other) noexcept {
        std::swap(pointer_, other.pointer_);
        return *this;
    }
    ~handle() {
        weir_release(pointer_);
    }

    /** Takes over the caller's reference. */
    static handle adopt(T *pointer) noexcept {
        handle made;
        made.pointer_ = pointer;
        return made;
    }
    /** Adds a reference to a borrowed handle. */
    static handle retain(T *pointer) noexcept {
        return adopt(static_cast<T *>(weir_retain(pointer)));
    }

    /** Borrows the pointer. */
    T *get() const noexcept {
        return pointer_;
    }
    /** Borrows the pointer. */
    operator T *() const noexcept {
        return pointer_;
    }
    /** Gives up the reference, which the caller must release. */
    [[nodiscard]] T *detach() noexcept {
        return std::exchange(pointer_, nullptr);
    }
    /** Releases what it has, and gives the `out` of a C call: `weir_event_create(c, 0, e.out())`.
     */
    T **out() noexcept {
        weir_release(detach());
        return &pointer_;
    }

  private:
    T *pointer_ = nullptr;
};

using context = handle<weir_context>;       /**< See ::weir_context. */
using partition = handle<weir_partition>;   /**< See ::weir_partition. */
using stream = handle<weir_stream>;         /**< See ::weir_stream. */
using event = handle<weir_event>;           /**< See ::weir_event. */
using buffer = handle<weir_buffer>;         /**< See ::weir_buffer. */
using module = handle<weir_module>;         /**< See ::weir_module. */
using kernel = handle<weir_kernel>;         /**< See ::weir_kernel. */
using loop = handle<weir_loop>;             /**< See ::weir_loop. */
using array = handle<weir_array>;           /**< See ::weir_array. */
using mipmap = handle<weir_mipmap>;         /**< See ::weir_mipmap. */
using texture = handle<weir_texture>;       /**< See ::weir_texture. */
using surface = handle<weir_surface>;       /**< See ::weir_surface. */
using graph = handle<weir_graph>;           /**< See ::weir_graph. */
using node = handle<weir_node>;             /**< See ::weir_node. */
using graph_exec = handle<weir_graph_exec>; /**< See ::weir_graph_exec. */
using condition = handle<weir_condition>;   /**< See ::weir_condition. */

/** @cond */
namespace detail {

template <class Options> const Options *sized(Options &options) noexcept {
    options.struct_size = sizeof options;
    return &options;
}

template <class T> struct is_handle : std::false_type {};
template <class T> struct is_handle<handle<T>> : std::true_type {};

/* The result may point to `value`. */
template <class T> weir_arg to_arg(const T &value) noexcept {
    if constexpr (std::is_same_v<T, weir_arg>)
        return value;
    else if constexpr (std::is_null_pointer_v<T>)
        return weir_arg_u64(0);
    else if constexpr (is_handle<T>::value)
        return to_arg(value.get());
    else if constexpr (std::is_same_v<T, weir_buffer *>)
        return weir_arg_buffer(value);
    else if constexpr (std::is_same_v<T, weir_texture *>)
        return weir_arg_texture(value);
    else if constexpr (std::is_same_v<T, weir_surface *>)
        return weir_arg_surface(value);
    else if constexpr (std::is_same_v<T, weir_condition *>)
        return weir_arg_condition(value);
    else if constexpr (std::is_same_v<T, float>)
        return weir_arg_f32(value);
    else if constexpr (std::is_same_v<T, double>)
        return weir_arg_f64(value);
    else if constexpr (std::is_integral_v<T> && sizeof(T) == sizeof(uint32_t))
        return weir_arg_u32(static_cast<uint32_t>(value));
    else if constexpr (std::is_integral_v<T> && sizeof(T) == sizeof(uint64_t))
        return weir_arg_u64(static_cast<uint64_t>(value));
    else {
        static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> &&
                          !std::is_array_v<T>,
                      "pass a buffer, a texture, a surface, a condition, or a plain value");
        return weir_arg_value(&value, sizeof value);
    }
}

} // namespace detail
/** @endcond */

/**
 * weir_launch() with arguments of their own types: handles, numbers, plain structs, `nullptr` or a
 * ::weir_arg. Nothing is converted, so an `int` for a `float` is refused.
 */
template <class... Args>
[[nodiscard]] weir_status try_launch(weir_stream *on, weir_kernel *function,
                                     weir_launch_options shape, const Args &...args) noexcept {
    const weir_arg list[] = {detail::to_arg(args)..., weir_arg{}};
    return weir_launch(on, function, detail::sized(shape), list, sizeof...(args));
}

/* A program without exceptions has all of the above. */
#ifdef __cpp_exceptions

/** A call has failed. `what()` is weir_last_error(). */
class error : public std::runtime_error {
  public:
    /** For the thread's latest failure. */
    explicit error(weir_status failure) : std::runtime_error(weir_last_error()), status_(failure) {
    }
    /** What the call returned. */
    weir_status status() const noexcept {
        return status_;
    }

  private:
    weir_status status_;
};

/** Throws an error unless the status is ::WEIR_OK. */
inline void check(weir_status status) {
    if (status != WEIR_OK)
        throw error(status);
}

/** Calls any C function that gives a handle last: `weir::make(weir_capture_end, stream)`. Throws.
 */
template <class... Params, class... Args>
auto make(weir_status (*function)(Params...), Args &&...args) {
    using out = std::tuple_element_t<sizeof...(Params) - 1, std::tuple<Params...>>;
    handle<std::remove_pointer_t<std::remove_pointer_t<out>>> made;
    check(function(std::forward<Args>(args)..., made.out()));
    return made;
}

/** try_launch() that throws. */
template <class... Args>
void launch(weir_stream *on, weir_kernel *function, const weir_launch_options &shape,
            const Args &...args) {
    check(try_launch(on, function, shape, args...));
}

/** weir_context_create(). Like those below, it sets `struct_size`, and throws. */
inline context create_context(weir_context_options options = {}) {
    return make(weir_context_create, detail::sized(options));
}

/** weir_stream_create(). */
inline stream create_stream(weir_context *owner, weir_stream_options options = {}) {
    return make(weir_stream_create, owner, detail::sized(options));
}

/** weir_event_create(). */
inline event create_event(weir_context *owner, weir_event_options options = {}) {
    return make(weir_event_create, owner, detail::sized(options));
}

/** weir_buffer_create(). */
inline buffer create_buffer(weir_context *owner, weir_buffer_options options) {
    return make(weir_buffer_create, owner, detail::sized(options));
}

/** weir_array_create(). */
inline array create_array(weir_context *owner, weir_array_options options) {
    return make(weir_array_create, owner, detail::sized(options));
}

/** weir_mipmap_create(). */
inline mipmap create_mipmap(weir_context *owner, weir_array_options options) {
    return make(weir_mipmap_create, owner, detail::sized(options));
}

/** weir_texture_create(). */
inline texture create_texture(weir_context *owner, weir_texture_options options) {
    return make(weir_texture_create, owner, detail::sized(options));
}

/** weir_surface_create(). */
inline surface create_surface(weir_context *owner, weir_surface_options options) {
    return make(weir_surface_create, owner, detail::sized(options));
}

/** weir_module_create(). */
inline module create_module(weir_context *owner, weir_module_options options) {
    return make(weir_module_create, owner, detail::sized(options));
}

/** weir_module_get_kernel(). */
inline kernel get_kernel(weir_module *owner, const char *name) {
    return make(weir_module_get_kernel, owner, name);
}

#endif

} // namespace weir

#endif
