#pragma once

#include <array>
#include <string_view>

namespace pmbip::detail {

/// In the order of `Method`.
inline constexpr std::array<std::string_view, 4> kMethodNames{"auto", "smc", "laplace", "vi"};

}  // namespace pmbip::detail
