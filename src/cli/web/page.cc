#include "cli/web/page.h"

#include <array>

namespace muster::cli::web {
namespace {

struct File {
  std::string_view path;
  std::string_view text;
};

constexpr auto files = std::to_array<File>({
    {
        "/",
#include "index.html.inc"
    },
    {
        "/style.css",
#include "style.css.inc"
    },
    {
        "/api.js",
#include "api.js.inc"
    },
    {
        "/charts.js",
#include "charts.js.inc"
    },
    {
        "/cost.js",
#include "cost.js.inc"
    },
    {
        "/dom.js",
#include "dom.js.inc"
    },
    {
        "/format.js",
#include "format.js.inc"
    },
    {
        "/heatmap.js",
#include "heatmap.js.inc"
    },
    {
        "/logs.js",
#include "logs.js.inc"
    },
    {
        "/main.js",
#include "main.js.inc"
    },
    {
        "/plan.js",
#include "plan.js.inc"
    },
    {
        "/resources.js",
#include "resources.js.inc"
    },
    {
        "/run.js",
#include "run.js.inc"
    },
    {
        "/runs.js",
#include "runs.js.inc"
    },
});

}  // namespace

std::optional<server::Response> page_at(std::string_view path) {
  for (const File& file : files) {
    if (file.path != path) continue;
    const std::string type = path.ends_with(".js")    ? "javascript"
                             : path.ends_with(".css") ? "css"
                                                      : "html";
    return server::Response{.body = std::string(file.text),
                            .type = "text/" + type + "; charset=utf-8"};
  }
  return std::nullopt;
}

std::string_view openapi_document() {
  return
#include "openapi.json.inc"
      ;
}

}  // namespace muster::cli::web
