#include "tools/report/page/page.h"

static void add_colours(Markup *page)
{
    markup_add(page, ":root{color-scheme:light dark;--back:#f5f6f8;--card:#fff;--ink:#1b2028;"
                     "--quiet:#5d6673;--rule:#dfe3e8;--well:#f0f2f5;--good:#15753b;--bad:#c62a2f;"
                     "--doubt:#8f5d00;--mark:#2563d0}\n"
                     "@media(prefers-color-scheme:dark){:root{--back:#0f1217;--card:#181c23;"
                     "--ink:#e4e8ee;--quiet:#98a2b0;--rule:#2d343f;--well:#222832;--good:#52c77e;"
                     "--bad:#ff7b7b;--doubt:#e5b142;--mark:#6ea8ff}}\n"
                     ".good{color:var(--good)}.bad{color:var(--bad)}.doubt{color:var(--doubt)}"
                     ".quiet{color:var(--quiet)}.mark{color:var(--mark)}\n");
}

static void add_layout(Markup *page)
{
    markup_add(
        page,
        "*{box-sizing:border-box}body{margin:0;background:var(--back);color:var(--ink);"
        "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}\n"
        "main{max-width:1000px;margin:auto;padding:24px 16px}\n"
        "h1{font-size:26px;line-height:1.25;margin:2px 0}h2{font-size:17px;margin:0 0 10px}"
        "p{margin:4px 0}header{margin:0 0 16px;padding-left:14px;border-left:5px solid}"
        "header p{color:var(--quiet)}header p.doubt{color:var(--doubt)}\n"
        "section{background:var(--card);border:1px solid var(--rule);border-radius:10px;"
        "padding:16px 18px;margin:0 0 14px}footer{color:var(--quiet);font-size:13px}\n"
        "pre,code,.code{font:13px/1.55 ui-monospace,monospace}pre{white-space:pre-wrap;margin:8px "
        "0}"
        "table{border-collapse:collapse;width:100%%}td,th{text-align:left;vertical-align:top}"
        "th{font-weight:600;white-space:nowrap}\n"
        ".list td,.list th{padding:4px 14px 4px 0;border-top:1px solid var(--rule);font-size:14px}"
        ".list tr:first-child>*{border:0}.list td{white-space:nowrap}"
        ".list td:last-child{white-space:pre-wrap;width:100%%;padding-right:0}\n"
        ".code{background:var(--well);border-radius:6px;margin:8px 0;overflow:hidden}"
        ".code td{white-space:pre-wrap;padding:0 8px}.code td:last-child{width:100%%}"
        ".code td:not(:last-child){white-space:nowrap;text-align:right;color:var(--quiet);"
        "user-select:none}.failing,.removed{background:#f0404030}.added{background:#20b05030}"
        ".failing{font-weight:700}\n"
        ".tiles{display:flex;flex-wrap:wrap;gap:8px 32px;margin:0 0 12px}"
        ".tiles b{display:block;font-size:20px}.tiles span{color:var(--quiet);font-size:13px}\n"
        "details{border-top:1px solid var(--rule)}summary{cursor:pointer;padding:6px 0}"
        "details>:not(summary):not(table){margin-top:8px}"
        "details:first-child{border:0}details section{border:0;padding:0}details "
        "h1{font-size:18px}\n"
        "@media(max-width:600px){.list tr{display:flex;flex-wrap:wrap;"
        "border-top:1px solid var(--rule)}.list td,.list th{border:0}section{padding:12px}}\n");
}

static void add_figures(Markup *page)
{
    markup_add(
        page,
        ".figures{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(340px,100%%),1fr));"
        "gap:14px 24px}figure{margin:8px 0 0}figure h3{font-size:14px;margin:0}"
        "figcaption{margin-top:6px;color:var(--quiet);font-size:13px}svg{display:block;width:100%%;"
        "fill:currentColor}.figures svg{max-width:560px}\n"
        "svg text{font-size:12px;text-anchor:middle}svg .start{text-anchor:start}"
        "svg .end{text-anchor:end}.grid{stroke:var(--rule)}"
        ".line{fill:none;stroke:currentColor;stroke-width:2}.dashed{stroke-dasharray:4 4;"
        "stroke-width:1}.faint{opacity:.16}.some{opacity:.5}.field{fill:var(--well)}"
        ".hollow{fill:var(--card);stroke:currentColor;stroke-width:2}"
        ".map rect{shape-rendering:crispEdges}figcaption span{white-space:nowrap}\n");
}

void page_style(Markup *page)
{
    markup_add(page, "<style>\n");
    add_colours(page);
    add_layout(page);
    add_figures(page);
    markup_add(page, "</style>\n");
}
