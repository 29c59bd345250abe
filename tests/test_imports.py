"""No files import each other, however many others lie between them, and not even lazily."""

import grimp
import networkx as nx


def test_the_imports_have_no_circle():
    graph = grimp.build_graph("qcompile", "qrun", cache_dir=None)
    imports = nx.DiGraph(
        (module, imported)
        for module in graph.modules
        for imported in graph.find_modules_directly_imported_by(module)
        # The root is imported for its version, and names the public modules only for editors.
        if module != "qcompile"
    )
    assert imports.number_of_edges() > 500
    circles = [
        sorted(group) for group in nx.strongly_connected_components(imports) if len(group) > 1
    ]
    assert circles == []
