// Serves Apache Iceberg's reference REST catalog on loopback. The arguments are the catalog's properties, as NAME=VALUE.
// It prints its port, and stops when its input ends.
import java.net.InetSocketAddress;
import java.util.HashMap;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.sparkproject.jetty.server.Server;
import org.sparkproject.jetty.servlet.ServletContextHandler;
import org.sparkproject.jetty.servlet.ServletHolder;

public class RestCatalog {
  public static void main(String[] arguments) throws Exception {
    // The libraries log to standard output.
    var output = System.out;
    System.setOut(System.err);
    var properties = new HashMap<String, String>();
    for (String each : arguments) properties.put(each.split("=", 2)[0], each.split("=", 2)[1]);
    var catalog = new JdbcCatalog();
    catalog.initialize("lake", properties);
    var context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(context);
    server.start();
    output.println(server.getURI().getPort());
    System.in.read();
    System.exit(0);
  }
}
