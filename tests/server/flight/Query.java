import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Calendar;
import java.util.List;
import java.util.TimeZone;

/** Takes a JDBC URL, then triples of SQL, a setter and a value. Prints each query's first column, or its error. */
public class Query {
  static void bind(PreparedStatement statement, String setter, String value) throws SQLException {
    Calendar utc = Calendar.getInstance(TimeZone.getTimeZone("UTC"));
    switch (setter) {
      case "timestamp" -> statement.setTimestamp(1, Timestamp.from(Instant.parse(value)));
      case "timestamp in UTC" -> statement.setTimestamp(1, Timestamp.from(Instant.parse(value)), utc);
      case "timestamp object" -> statement.setObject(1, Timestamp.from(Instant.parse(value)));
      case "date" -> statement.setDate(1, Date.valueOf(value));
      case "time" -> statement.setTime(1, Time.valueOf(value));
      case "string" -> statement.setString(1, value);
      default -> throw new IllegalArgumentException(setter);
    }
  }

  public static void main(String[] args) throws SQLException {
    try (Connection connection = DriverManager.getConnection(args[0])) {
      for (int i = 1; i < args.length; i += 3) {
        try (PreparedStatement statement = connection.prepareStatement(args[i])) {
          bind(statement, args[i + 1], args[i + 2]);
          List<String> values = new ArrayList<>();
          for (ResultSet rows = statement.executeQuery(); rows.next(); ) values.add(rows.getString(1));
          System.out.println(values);
        } catch (SQLException | RuntimeException error) {
          System.out.println("error: " + error.toString().replace('\n', ' '));
        }
      }
    }
  }
}
